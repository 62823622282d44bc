//! What follows the flags in `--help` and the man pages.

pub const MAIN: &str = "\
Examples:
  flow-sync demo
  flow-sync host --state-dir /var/lib/flow-sync
  flow-sync run br-tun br-tun.flows
  flow-sync guard br-tun --state-dir /var/lib/flow-sync
  flow-sync status br-tun

Environment:
  OVS_RUNDIR  The folder of Open vSwitch's sockets (default: /var/run/openvswitch)

Exit codes:
  0  The switch is as desired (check: the files are valid)
  1  diff, status: it differs. doctor, lint, test: there are findings.
     apply, reload, rollback: done, but not all of it is in force
  2  Error. No flow was changed, unless the message says that the outcome is unknown";

pub const CHECK: &str = "\
Examples:
  flow-sync check br-tun.flows overlay.toml
  flow-sync check /etc/flow-sync/br-tun";

pub const DIFF: &str = "\
Examples:
  flow-sync diff br-tun br-tun.flows
  flow-sync diff br-tun br-tun.flows --exclusive --json
  flow-sync diff br-tun --state-dir /var/lib/flow-sync --since 10m
  flow-sync diff --from old.flows new.flows";

pub const APPLY: &str = "\
Examples:
  flow-sync apply br-tun br-tun.flows
  flow-sync apply br-tun br-tun.flows --state-dir /var/lib/flow-sync --strict
  flow-sync apply br-tun br-tun.flows --cookie 0x5eed --max-deletes 100
  flow-sync apply br-ex br-ex.flows --confirm 60s";

pub const RUN: &str = "\
Examples:
  flow-sync run br-tun /etc/flow-sync/br-tun --state-dir /var/lib/flow-sync
  flow-sync run br-tun overlay.toml --metrics-listen 127.0.0.1:9476
  flow-sync run br-tun br-tun.flows --observe";

pub const GUARD: &str = "\
Examples:
  flow-sync guard br-tun --state-dir /var/lib/flow-sync
  flow-sync guard br-tun --state-dir /var/lib/flow-sync --observe";

pub const HOST: &str = "\
Examples:
  flow-sync host --state-dir /var/lib/flow-sync
  flow-sync host --state-dir /var/lib/flow-sync --config /etc/flow-sync/host.toml

The file has a table for each bridge that is not simply guarded. Its other keys are the flags of run,
or with no files those of guard:
  [bridges.br-ex]
  files = [\"br-ex.flows\"]
  cookie = \"0x10\"

  [bridges.br-test]
  guard = false";

pub const HITLESS: &str = "\
Examples:
  flow-sync hitless begin
  flow-sync hitless end --timeout 5s
  flow-sync hitless cancel

These are hooks around a start of ovs-vswitchd. None touches a flow-restore-wait that another program
set. begin exits with 0 whether or not it holds, and end with 1 if it let go at the deadline.";

pub const STATUS: &str = "\
Examples:
  flow-sync status
  flow-sync status br-tun
  flow-sync status br-tun --json

It exits with 0 if the bridge, or every bridge, is in sync, 1 if not, and 2 if no daemon answers.";

pub const PAUSE: &str = "\
Examples:
  flow-sync pause br-tun
  flow-sync resume br-tun";

pub const RELOAD: &str = "\
Examples:
  flow-sync reload br-tun
  flow-sync reload

It exits with 0 if the files are in force, 1 if some of them is held, and 2 if they are refused.";

pub const FORGET: &str = "\
Examples:
  flow-sync forget br-int --held";

pub const HISTORY: &str = "\
Examples:
  flow-sync history br-tun --state-dir /var/lib/flow-sync
  flow-sync history br-tun --state-dir /var/lib/flow-sync --at 41
  flow-sync history br-tun --state-dir /var/lib/flow-sync --match dl_dst=fa:16:3e:01:01:01";

pub const ROLLBACK: &str = "\
Examples:
  flow-sync rollback br-tun --state-dir /var/lib/flow-sync --to 41 --dry-run
  flow-sync rollback br-tun --state-dir /var/lib/flow-sync --to 10m

It exits with 0 if the revision is in force, 1 if some of it is held, and 2 if nothing was changed.";

pub const DUMP: &str = "\
Examples:
  flow-sync dump br-tun > br-tun.flows
  flow-sync dump br-tun --state-dir /var/lib/flow-sync
  flow-sync dump br-tun --state-dir /var/lib/flow-sync --at 41";

pub const DECODE: &str = "\
Examples:
  flow-sync decode capture.bin
  flow-sync decode --json - < capture.bin";

pub const DEMO: &str = "\
Examples:
  flow-sync demo";

pub const COMPLETIONS: &str = "\
Examples:
  source <(flow-sync completions bash)
  flow-sync completions fish > ~/.config/fish/completions/flow-sync.fish";

pub const MAN: &str = "\
Examples:
  flow-sync man | man -l -
  flow-sync man ~/.local/share/man/man1";
