//! Daemons that are reached over the loopback network, and their keys.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ovs_sandbox::wait_until;

use super::{Lab, Process};

pub const NAMED_FORWARD: &str = "priority=10,in_port=vm1 actions=output:vm2";
/// Only the database can tell these ports apart.
pub const LONG_NAMES: [&str; 2] = ["patch-provnet-b-one", "patch-provnet-b-two"];
/// The flags that make `flow-sync` a controller that the switch trusts.
pub const KEYS: &str = "-p controller-privkey.pem -c controller-cert.pem -C switch-ca.pem";

/// `ovs-pki` cannot backdate, so OpenSSL signs the expired certificate with the same CA.
const MAKE_KEYS: &str = r#"
pki() { ovs-pki --dir="$PWD/pki" --log="$PWD/log" "$@"; }
pki init
for kind in switch controller; do
    pki req+sign $kind $kind
    cp pki/${kind}ca/cacert.pem $kind-ca.pem
done
pki req expired
pki req stranger
pki self-sign stranger
cd pki/switchca
openssl ca -config ca.cnf -batch -extensions usr_cert -in ../../expired-req.pem \
    -out ../../expired-cert.pem -startdate 20200101000000Z -enddate 20200102000000Z
"#;

static PEM_FILES: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let dir = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-ec", MAKE_KEYS])
        .current_dir(&dir)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let paths = fs::read_dir(&dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| (path.file_name().unwrap().into(), fs::read(path).unwrap());
    let is_pem = |path: &PathBuf| path.extension().is_some_and(|end| end == "pem");
    paths.filter(is_pem).map(read).collect()
});

/// A lab whose switch goes by `identity`: `switch`, `expired` or `stranger`. It has the files
/// `NAME-privkey.pem` and `NAME-cert.pem` for those and `controller`, and two `KIND-ca.pem`.
pub fn lab_with_keys(identity: &str) -> Lab {
    let lab = Lab::new();
    for (name, contents) in PEM_FILES.iter() {
        fs::write(lab.path("").join(name), contents).unwrap();
    }
    let files = keys_of(&lab, identity);
    let args = files.iter().map(PathBuf::as_path);
    lab.ovs
        .vsctl([Path::new("set-ssl")].into_iter().chain(args))
        .unwrap();
    lab
}

fn keys_of(lab: &Lab, identity: &str) -> [PathBuf; 3] {
    [
        lab.path(&format!("{identity}-privkey.pem")),
        lab.path(&format!("{identity}-cert.pem")),
        lab.path("controller-ca.pem"),
    ]
}

/// Starts a second `ovsdb-server`, on a copy of the database, with keys if it has an identity.
pub fn serve_database(lab: &Lab, remote: &str, identity: Option<&str>) -> Process {
    fs::copy(lab.ovs.dir().join("conf.db"), lab.path("copy.db")).unwrap();
    let mut command = lab.ovs.command("ovsdb-server");
    command.arg(lab.path("copy.db")).args(["--remote", remote]);
    let files = identity.into_iter().flat_map(|name| keys_of(lab, name));
    for (flag, file) in ["-p", "-c", "-C"].into_iter().zip(files) {
        command.arg(flag).arg(file);
    }
    lab.spawn_command(&mut command)
}

/// Makes a bridge connect to a controller, and soon again if that fails.
pub fn call(lab: &Lab, bridge: &str, target: &str) {
    let settings = "max_backoff=1000 connection_mode=out-of-band";
    lab.vsctl(&format!(
        "set-controller {bridge} {target} -- set controller {bridge} {settings}"
    ));
}

pub fn datapath_id(lab: &Lab, bridge: &str) -> String {
    let quoted = lab.vsctl(&format!("get bridge {bridge} datapath_id"));
    quoted.trim().replace('"', "")
}

/// The port that the kernel gave to a daemon's listener on port 0.
pub fn listening_port(log: impl Fn() -> String) -> u16 {
    number_after("listening on port ", log)
}

/// The same for `flow-sync`, whose listener is of this kind.
pub fn our_port(daemon: &Process, kind: &str) -> u16 {
    number_after(&format!("listening on {kind}:"), || daemon.log())
}

fn number_after(words: &str, log: impl Fn() -> String) -> u16 {
    let mut port = None;
    wait_until(words, || {
        let log = log();
        let rest = log.split_once(words);
        port = rest.and_then(|(_, rest)| rest.split_once(['\n', ':'])?.0.parse().ok());
        port.is_some()
    })
    .unwrap();
    port.unwrap()
}
