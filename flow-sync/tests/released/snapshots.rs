//! Snapshots that a release's guard wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use blake2::digest::consts::U32;
use blake2::{Blake2b, Digest};
use ovs_sandbox::wait_until;
use serde_json::Value;
use testkit::command::guard::{SNAPSHOT, stop};
use testkit::command::{Lab, base_and};

use crate::records::{expected_of, inputs, read_lines, recording, write_lines};

static SNAPSHOTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    if let Some(folder) = recording() {
        record(&folder.join("snapshots"));
    }
    inputs("snapshots")
});

/// A bridge with a port of each kind that a snapshot tells apart, numbered 1 to 5.
fn lab_with_ports() -> Lab {
    let lab = Lab::new();
    lab.vsctl("set interface vm2 external_ids:iface-id=second");
    lab.ovs.add_bridge("br-int").unwrap();
    lab.add_patch_ports();
    lab.add_tunnel("br0", "tunnel", 11);
    lab.vsctl("set interface patch-int ofport_request=4 -- set interface tunnel ofport_request=5");
    lab
}

fn record(folder: &Path) {
    let lab = lab_with_ports();
    lab.ofctl("add-group br0 group_id=1,type=all,bucket=output:1,bucket=output:5");
    lab.ofctl("add-meter br0 meter=1,pktps,band=type=drop,rate=9");
    lab.ofctl("add-tlv-map br0 {class=0xffff,type=0,len=4}->tun_metadata0");
    lab.add_flows(&base_and(&[
        "cookie=0x5eed,table=1,in_port=3,actions=meter:1,group:1",
        "table=2,in_port=4,actions=set_field:1001->tun_id,output:5",
        "table=3,tun_metadata0=7,actions=resubmit(,2)",
    ]));
    let contents = lab.contents();
    let keep = |name: &str| {
        let path = folder.join(name);
        write_lines(&expected_of(&path), &contents);
        fs::copy(lab.path(SNAPSHOT), path).unwrap();
    };
    // The spare copy is up to date once the guard has stopped.
    stop(lab.guard(""));
    keep("confirmed.snapshot");
    let guard = lab.guard("");

    // One flow now waits for its port, and the others are restored but unconfirmed.
    lab.crash_and("del-port vm3");
    lab.wait_for_saved("unconfirmed");
    stop(guard);
    keep("restored.snapshot");
}

#[test]
fn every_snapshot_still_dumps_as_a_file_that_gives_its_bridge() {
    for snapshot in SNAPSHOTS.iter() {
        let lab = lab_with_ports();
        fs::copy(snapshot, lab.path("old.snapshot")).unwrap();
        let dump = lab.flow_sync("dump old.snapshot");
        lab.write("old.flows", &[&dump.exits(0).stdout]);
        lab.flow_sync("apply br0 old.flows").exits(0);
        let expected = read_lines(&expected_of(snapshot));
        assert_eq!(lab.contents(), expected, "{snapshot:?}");
    }
}

#[test]
fn a_guard_still_restores_every_snapshot() {
    for snapshot in SNAPSHOTS.iter() {
        let lab = lab_with_ports();
        fs::create_dir(lab.path("state")).unwrap();
        let bytes = as_if_written_here(&fs::read(snapshot).unwrap(), &lab);
        fs::write(lab.path(SNAPSHOT), bytes).unwrap();
        let _guard = lab.guard("");
        let expected = read_lines(&expected_of(snapshot));
        let result = wait_until("the restore", || lab.contents() == expected);
        assert!(result.is_ok(), "{snapshot:?} gave {:#?}", lab.contents());
    }
}

/// That release gave both tunnels one name, which only the flows' numbers tell apart.
#[test]
fn twin_tunnels_in_a_snapshot_of_the_first_release_keep_their_flows() {
    let lab = Lab::new();
    for (name, number, option) in [("l2", 7, "legacy_l2"), ("l3", 8, "legacy_l3")] {
        lab.vsctl(&format!(
            "add-port br0 {name} -- set interface {name} type=gre ofport_request={number} \
             options:remote_ip=192.0.2.1 options:packet_type={option}"
        ));
    }
    fs::create_dir(lab.path("state")).unwrap();
    let bytes = as_if_written_here(include_bytes!("twins.snapshot"), &lab);
    fs::write(lab.path(SNAPSHOT), bytes).unwrap();
    let _guard = lab.guard("");
    lab.wait_for_flows(&[
        "priority=1,in_port=7 actions=drop",
        "priority=2,in_port=8 actions=drop",
    ]);
}

/// A guard refuses a snapshot that is old, or from another boot or bridge. This rewrites those three
/// facts in the header of format 1, and then the checksum.
fn as_if_written_here(snapshot: &[u8], lab: &Lab) -> Vec<u8> {
    const MAGIC: &[u8] = b"flow-sync snapshot 1\n";
    let (body, _checksum) = snapshot.split_last_chunk::<32>().unwrap();
    let rest = body.strip_prefix(MAGIC).unwrap();
    let (header, records) = rest.split_at(rest.iter().position(|&byte| byte == b'\n').unwrap());

    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let uptime = fs::read_to_string("/proc/uptime").unwrap();
    let seconds: u64 = uptime.split('.').next().unwrap().parse().unwrap();
    let mut header: Value = serde_json::from_slice(header).unwrap();
    header["boot_id"] = boot_id.trim().into();
    header["verified_ms"] = (seconds * 1000).into();
    header["bridge"]["row"] = lab.vsctl("get bridge br0 _uuid").trim().into();

    let body = [MAGIC, header.to_string().as_bytes(), records].concat();
    [&body, &Blake2b::<U32>::digest(&body)[..]].concat()
}
