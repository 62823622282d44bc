//! Exit codes, JSON keys and metrics, in situations that bring each of them out.

use std::collections::BTreeSet;
use std::fs;

use ovs_sandbox::{Daemon, wait_until};
use rustix::process::Signal;
use serde_json::Value;
use testkit::cases::messages::hex;
use testkit::command::fdb::Fdb;
use testkit::command::guard::guarded;
use testkit::command::overlay::{overlay, overlay_to};
use testkit::command::{BASE, DIVERTED, DROP, FOREIGN, Lab, Process, base_and};

use crate::records::assert_none_is_gone;

/// The keys whose values are words that programs compare.
const KEYWORDS: [&str; 6] = ["action", "cause", "command", "kind", "state", "subject"];

/// What the command has been seen to give, as one line for each fact.
#[derive(Default)]
struct Seen(BTreeSet<String>);

impl Seen {
    /// Runs a command with `--json`, and notes its exit code and keys.
    fn command(&mut self, lab: &Lab, situation: &str, args: &str) {
        let outcome = lab.flow_sync(&format!("{args} --json"));
        let verb = args.split(' ').next().unwrap();
        self.exit(verb, situation, outcome.code());
        self.json(&format!("{verb} prints "), &outcome.json());
    }

    fn exit(&mut self, verb: &str, situation: &str, code: Option<i32>) {
        let code = code.unwrap();
        self.0
            .insert(format!("{verb} exits with {code} {situation}"));
    }

    /// Notes each key by its path, with the type of its value unless that is null.
    fn json(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Null => "",
            Value::Bool(_) => ": boolean",
            Value::Number(_) => ": number",
            Value::String(word) if KEYWORDS.contains(&path.rsplit('.').next().unwrap()) => {
                &format!(": {word:?}")
            }
            Value::String(_) => ": string",
            Value::Array(items) => {
                for item in items {
                    self.json(&format!("{path}[]"), item);
                }
                ": array"
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.json(&format!("{path}.{key}"), member);
                }
                return;
            }
        };
        self.0.insert(format!("{path}{kind}"));
    }

    /// Waits for a daemon's `status` to fit, and notes it.
    #[track_caller]
    fn status(&mut self, lab: &Lab, state: &str, fits: impl Fn(&Value) -> bool) {
        let mut last = Value::Null;
        let waited = wait_until("the status", || {
            let outcome = lab.flow_sync("status br0 --json");
            last = outcome.json();
            let daemon = &last["daemons"][0];
            if daemon["state"] != state || !fits(daemon) {
                return false;
            }
            self.exit("status", &format!("for {state}"), outcome.code());
            true
        });
        assert!(waited.is_ok(), "expected {state} in {last:#}");
        self.json("status prints ", &last);
    }

    /// Waits for the file `metrics` to hold `needle`, and notes each metric's type and labels.
    fn metrics(&mut self, lab: &Lab, verb: &str, needle: &str) {
        let mut text = String::new();
        wait_until(&format!("{needle} in the metrics"), || {
            text = fs::read_to_string(lab.path("metrics")).unwrap_or_default();
            text.contains(needle)
        })
        .unwrap();
        for line in text.lines() {
            if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
                self.0.insert(format!("{verb} exports {name_and_type}"));
            } else if let Some((name, rest)) = line.split_once('{') {
                let (labels, _) = rest.split_once('}').unwrap();
                for label in labels.split(',') {
                    self.0.insert(format!("{verb} exports {name}{{{label}}}"));
                }
            }
        }
    }

    /// Notes the keys of the log's first line with `needle`.
    fn log(&mut self, daemon: &Process, what: &str, needle: &str) {
        daemon.wait_for_mention(needle);
        let log = daemon.log();
        let line = log.lines().find(|line| line.contains(needle)).unwrap();
        let line = serde_json::from_str(line).unwrap();
        self.json(&format!("the log of {what} has "), &line);
    }

    fn stop(&mut self, verb: &str, daemon: Process, signal: Signal) {
        daemon.signal(signal);
        let situation = format!("on signal {}", signal.as_raw());
        self.exit(verb, &situation, daemon.finish().code());
    }
}

#[test]
fn the_verbs_that_need_no_daemon_keep_their_exit_codes_and_keys() {
    let lab = Lab::new();
    let mut seen = Seen::default();
    lab.write(
        "twice.flows",
        &[DROP, DROP.replace("drop", "flood").as_str()],
    );
    lab.write("bad.flows", &["nw_dst=10.0.0.1,actions=drop"]);
    seen.command(&lab, "for valid files", "check main.flows");
    seen.command(&lab, "for a warning", "check twice.flows");
    seen.command(&lab, "for a mistake", "check bad.flows");

    let resources = [
        "group_id=1,type=all",
        "meter=1,pktps,band=type=drop,rate=9",
        "{class=0xffff,type=0,len=4}->tun_metadata0",
    ];
    let held = [
        "table=3,in_port=absent,actions=drop",
        "table=4,actions=output:vm1,output:absent",
        "priority=7,in_port=3,actions=flood",
    ];
    lab.write("resources.flows", &base_and(&resources));
    lab.write("changed.flows", &[DIVERTED]);
    lab.write("held.flows", &held);
    lab.write("refused.flows", &["actions=group:7"]);
    lab.write_overlay(&overlay_to(&[11]));
    for verb in ["diff", "apply"] {
        lab.flow_sync("apply br0 resources.flows --exclusive")
            .exits(0);
        lab.add_flows(&[FOREIGN]);
        for (situation, args) in [
            ("for no change", "br0 main.flows"),
            ("for held flows", "br0 held.flows"),
            (
                "for too many deletions",
                "br0 changed.flows --exclusive --max-deletes 1",
            ),
            ("for changes", "br0 changed.flows --exclusive"),
            ("for a flow that the switch refuses", "br0 refused.flows"),
            ("for an overlay with no patch port", "br0 overlay.json"),
            ("for a mistake", "br0 bad.flows"),
            ("for an absent bridge", "absent main.flows --timeout 1s"),
        ] {
            seen.command(&lab, situation, &format!("{verb} {args}"));
        }
    }
    seen.command(&lab, "for a bridge", "dump br0");
    seen.command(
        &lab,
        "for an absent snapshot",
        "dump br0 --state-dir absent",
    );

    fs::write(lab.path("barrier"), hex("04140008 00000002")).unwrap();
    fs::write(lab.path("short"), hex("040e0008 00000002")).unwrap();
    seen.command(&lab, "for a message", "decode barrier");
    seen.command(&lab, "for a malformed message", "decode short");
    seen.command(&lab, "after the repair", "demo");
    for verb in ["status", "pause", "resume"] {
        seen.command(&lab, "for no daemon", &format!("{verb} br0"));
    }
    let misuse = lab.flow_sync("--no-such-flag");
    seen.exit("flow-sync", "for an unknown flag", misuse.code());
    assert_none_is_gone("once.txt", &seen.0);
}

#[test]
fn the_verbs_for_an_incident_keep_their_exit_codes_and_keys() {
    let lab = Lab::new();
    let mut seen = Seen::default();
    lab.write("changed.flows", &[DIVERTED]);
    lab.write("shadowed.flows", &[DROP, "priority=0,ip,actions=flood"]);
    lab.write("wrong.packets", &["in_port=vm1,arp => drop"]);
    for files in ["main.flows", "changed.flows"] {
        lab.flow_sync(&format!("apply br0 {files} --state-dir state"))
            .exits(0);
    }
    for (situation, args) in [
        ("for revisions", "history br0 --state-dir state --table 0"),
        ("for no history", "history br0 --state-dir absent"),
        ("for a revision", "dump br0 --state-dir state --at 1"),
        ("since a revision", "diff br0 --state-dir state --since 1"),
        ("between files", "diff --from main.flows changed.flows"),
        ("for a revision", "rollback br0 --state-dir state --to 1"),
        ("for no revision", "rollback br0 --state-dir state --to 9"),
        ("for findings", "doctor"),
        ("for findings", "lint shadowed.flows"),
        ("for a failure", "test main.flows --packets wrong.packets"),
    ] {
        seen.command(&lab, situation, args);
    }
    assert!(seen.0.contains("lint exits with 1 for findings"));
    assert!(seen.0.contains("rollback exits with 0 for a revision"));
    assert_none_is_gone("incident.txt", &seen.0);
}

#[test]
fn an_overlay_with_a_host_keeps_its_exit_codes_and_keys() {
    let (lab, fdb, mut seen) = (Lab::without_bridge(), Fdb::empty(1), Seen::default());
    let mut file = fdb.overlay(10);
    file["host"] = serde_json::json!({"datapath_type": "dummy"});
    lab.write_overlay(&file);
    seen.command(&lab, "for a bare switch", "diff br-tun overlay.json");
    seen.command(&lab, "for a bare switch", "apply br-tun overlay.json");
    let remove = format!("remove-host 192.0.2.11 --fdb {}", fdb.servers());
    seen.command(&lab, "for an unknown host", &remove);
    assert!(seen.0.contains("apply prints .host_changes[]: string"));
    assert_none_is_gone("hosted.txt", &seen.0);
}

#[test]
fn run_keeps_its_exit_codes_keys_and_metrics() {
    let lab = Lab::new();
    let mut seen = Seen::default();
    // This gives `status` a warning to show.
    lab.vsctl("set-fail-mode br0 standalone");
    let flags = "--metrics-file metrics --log-format json --audit-interval 1h";
    let daemon = lab.run(&format!("main.flows {flags}"));
    seen.status(&lab, "in_sync", |_| true);
    seen.metrics(&lab, "run", "peer=\"database\"");
    seen.log(&daemon, "a sync", "in sync");
    let second = lab.flow_sync("run br0 main.flows");
    seen.exit("run", "beside another", second.code());

    lab.catch_up();
    lab.write("main.flows", &base_and(&["in_port=absent,actions=drop"]));
    seen.status(&lab, "differs", |it| it["holds"][0].is_object());
    seen.log(&daemon, "a reload", "reloaded");
    lab.write("main.flows", &["actions=nonsense:"]);
    seen.status(&lab, "differs", |it| {
        it["files_error"].is_string() && it["warnings"][0].is_object()
    });
    lab.write("main.flows", &BASE);
    seen.status(&lab, "in_sync", |_| true);

    // The state in these answers depends on how quickly the switch replies.
    for verb in ["pause", "resume"] {
        let outcome = lab.flow_sync(&format!("{verb} br0 --json"));
        let mut json = outcome.json();
        json["daemons"][0]["state"].take();
        seen.exit(verb, "for a daemon", outcome.code());
        seen.json(&format!("{verb} prints "), &json);
    }
    lab.ovs.kill(Daemon::Switch).unwrap();
    lab.ovs.kill(Daemon::Database).unwrap();
    seen.status(&lab, "disconnected", |it| {
        it["switch"]["error"].is_string() && it["database"]["error"].is_string()
    });
    seen.stop("run", daemon, Signal::TERM);
    assert_none_is_gone("run.txt", &seen.0);
}

#[test]
fn run_with_an_fdb_keeps_its_keys_and_metrics() {
    let lab = Lab::with_patch_port();
    let mut seen = Seen::default();
    let mut file = overlay(10, 1, serde_json::json!({}));
    file["fdb"] = "unix:absent.sock".into();
    lab.write_overlay(&file);
    let daemon = lab.spawn("run br0 overlay.json --cookie 0x5eed --metrics-file metrics");
    // The failed connection and the first sync come in either order.
    seen.status(&lab, "incomplete", |it| {
        it["fdbs"]["overlay.json"]["error"].is_string() && it["repairs"][0].is_object()
    });
    seen.metrics(&lab, "run", "peer=\"fdb\"");
    seen.stop("run", daemon, Signal::INT);
    assert_none_is_gone("fdb.txt", &seen.0);
}

#[test]
fn guard_keeps_its_exit_codes_keys_and_metrics() {
    let (lab, guard) = guarded("--metrics-file metrics");
    let mut seen = Seen::default();
    seen.status(&lab, "in_sync", |it| it["snapshot_age_seconds"].is_number());
    seen.metrics(&lab, "guard", "snapshot_age_seconds{");
    seen.command(&lab, "for a snapshot", "dump br0 --state-dir state");
    seen.exit(
        "guard",
        "beside another",
        lab.spawn_guard("").finish().code(),
    );
    seen.stop("guard", guard, Signal::TERM);
    assert_none_is_gone("guard.txt", &seen.0);
}
