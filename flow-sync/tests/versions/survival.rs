//! Groups and flows that are too large for a reply. The switch must outlive all that we ask.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use ovs_sandbox::{Daemon, wait_until};
use testkit::command::guard::stop;
use testkit::command::{BASE, Lab};

use crate::support::*;

#[track_caller]
fn assert_alive(lab: &Lab) {
    let log = lab.ovs.log(Daemon::Switch).unwrap();
    assert!(!log.contains("|EMER|"), "{log}");
    lab.ovs.appctl(["version"]).unwrap();
}

#[test]
fn no_verb_in_any_version_aborts_a_switch_with_a_huge_group() {
    let lab = Lab::new();
    add_huge_group(&lab);
    lab.write(
        "group.flows",
        &["group_id=1,type=all,bucket=actions=output:1"],
    );
    for version in [V15, V14, V13] {
        lab.flow_sync(&format!("apply br0 main.flows group.flows -O {version}"))
            .exits(0);
        lab.flow_sync(&format!("diff br0 main.flows --exclusive -O {version}"))
            .exits(1);
        let dump = lab.flow_sync(&format!("dump br0 -O {version}"));
        match version {
            V15 => assert_eq!(dump.exits(0).stdout.matches("nat(dst").count(), 1500),
            _ => _ = dump.says("group_id=7 was not read"),
        }
        let guard = lab.guard(&format!("--observe -O {version}"));
        match version {
            V15 => _ = lab.flow_sync("status br0").exits(0),
            _ => {
                _ = lab
                    .flow_sync("status br0")
                    .exits(1)
                    .says("group 7 is not guarded")
            }
        }
        stop(guard);
        assert_alive(&lab);
        assert_eq!(bucket_count(&lab, 7), 1500);
    }
}

#[test]
fn a_huge_group_that_is_alone_is_read_in_every_version() {
    let lab = Lab::new();
    add_huge_group(&lab);
    for id in [1, 2, 3, 4, 5, 6, 8, 9] {
        lab.ofctl(&format!("del-groups br0 group_id={id}"));
    }
    for version in [V15, V13] {
        let dump = lab.flow_sync(&format!("dump br0 -O {version}"));
        assert_eq!(dump.exits(0).stdout.matches("nat(dst").count(), 1500);
    }
    assert_alive(&lab);
}

#[test]
fn a_group_that_grows_huge_under_the_guard_comes_back_whole() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    let look = || {
        let dump = lab.flow_sync("dump br0").stdout;
        let mut lines: Vec<_> = dump.lines().map(String::from).collect();
        lines.push(format!("{} buckets", bucket_count(&lab, 7)));
        lines
    };
    assert_restored(&lab, "", || add_huge_group(&lab), look);
    assert!(look().concat().contains("selection_method=hash"));
    assert_eq!(bucket_count(&lab, 7), 1500);
    assert_alive(&lab);
}

#[test]
fn a_group_of_any_size_is_sent_in_one_bundle() {
    let lab = Lab::new();
    let group = |count| format!("group_id=7,type=select,{}", buckets(0..count));
    for count in [3000, 4200, 10] {
        lab.write("big.flows", &[group(count), "ip,actions=group:7".into()]);
        let witness = lab.witness();
        lab.flow_sync("apply br0 big.flows").exits(0);
        assert_eq!(witness.bundles().len(), 1);
        lab.flow_sync("diff br0 big.flows --exclusive").exits(0);
        let dump = lab.flow_sync("dump br0");
        assert_eq!(dump.stdout.matches("nat(dst").count(), count as usize);
    }
    assert_eq!(bucket_count(&lab, 7), 10);
    assert_alive(&lab);
}

/// Each of these takes 16 bytes in OpenFlow 1.5, and 96 in 1.3.
fn add_flow_too_large_for_1_3(lab: &Lab) {
    let actions = vec!["set_field:0x11/0x55->reg0"; 700].join(",");
    let flows = [
        format!("table=3,priority=3,actions={actions}"),
        "table=3,priority=4,actions=drop".into(),
    ];
    load(lab, V15, "--bundle add-flows", &flows);
}

/// Modifies several flows in one request of OpenFlow 1.0, in which an output takes half the room.
/// `ovs-ofctl` cannot send so many.
fn give_table_0_too_many_outputs(lab: &Lab) {
    const HELLO: [u8; 8] = [1, 0, 0, 8, 0, 0, 0, 1];
    const BARRIER: [u8; 8] = [1, 18, 0, 8, 0, 0, 0, 3];
    let mut modify = vec![0; 72];
    modify[..2].copy_from_slice(&[1, 14]);
    // It matches every flow, its command is "modify", and it names no buffer and no port.
    modify[8..12].copy_from_slice(&[0, 0x3f, 0xff, 0xff]);
    modify[57] = 1;
    modify[64..70].fill(0xff);
    modify.extend([0, 0, 0, 8, 0, 1, 0, 0].repeat(4200));
    let length = modify.len() as u16;
    modify[2..4].copy_from_slice(&length.to_be_bytes());

    let mut socket = UnixStream::connect(lab.ovs.mgmt_socket("br0")).unwrap();
    socket
        .write_all(&[&HELLO, &modify[..], &BARRIER].concat())
        .unwrap();
    let mut replies = [0; 16];
    socket.read_exact(&mut replies).unwrap();
    assert_eq!(replies[9], 19, "a barrier's reply, and no error");
}

#[test]
fn run_asks_for_no_instructions_so_no_flow_is_too_large_for_it() {
    for version in [V13, V15] {
        let lab = Lab::new();
        let _daemon = lab.run(&format!("main.flows -O {version}"));
        wait_until_healthy(&lab);
        add_flow_too_large_for_1_3(&lab);
        lab.ofctl("del-flows br0 table=3");
        lab.add_flows(&["priority=5,ip,actions=drop"]);
        give_table_0_too_many_outputs(&lab);
        lab.wait_for_at_least(&BASE);
        lab.ofctl("del-flows br0 table=0");
        lab.wait_for_flows(&BASE);
        assert_alive(&lab);
    }
}

#[test]
fn the_guard_restores_a_flow_that_is_too_large_for_1_3() {
    let lab = Lab::new();
    assert_restored(
        &lab,
        "",
        || add_flow_too_large_for_1_3(&lab),
        || lab.flows_in(V15),
    );
    assert_alive(&lab);
}

#[test]
fn a_group_of_another_owner_is_read_only_if_the_job_needs_it() {
    let lab = Lab::new();
    lab.ofctl("add-group br0 group_id=9,type=all,bucket=actions=output:1");
    lab.write(
        "group.flows",
        &["group_id=1,type=all,bucket=actions=output:1"],
    );
    lab.flow_sync("apply br0 group.flows").exits(0);
    let witness = lab.witness();
    lab.flow_sync("diff br0 group.flows").exits(0);
    let log = witness.log();
    let requests: Vec<_> = log
        .lines()
        .filter(|it| it.contains("OFPST_GROUP_DESC request"))
        .collect();
    assert!(
        matches!(requests[..], [only] if only.ends_with("group_id=1")),
        "{requests:#?}"
    );
}

#[test]
fn a_group_that_a_flow_of_another_owner_has_come_to_use_is_not_deleted() {
    let lab = Lab::new();
    lab.write(
        "main.flows",
        &[BASE[2], "group_id=1,type=all,bucket=actions=output:1"],
    );
    let _daemon = lab.run("main.flows");
    // The monitor does not show what this flow does.
    lab.add_flows(&["cookie=0xf00,table=2,actions=group:1"]);
    lab.write("main.flows", &[BASE[2], BASE[0]]);
    wait_until("the new flow", || lab.flows().len() == 3).unwrap();
    lab.catch_up();
    assert_eq!(groups(&lab).len(), 1);
}

#[test]
fn a_huge_group_that_is_desired_is_not_asked_for_in_an_older_version() {
    let lab = Lab::new();
    let small = (1..7).map(|id| format!("group_id={id},type=all,bucket=actions=output:1"));
    let groups: Vec<_> = small
        .chain([format!("group_id=7,type=select,{}", buckets(0..1500))])
        .collect();
    lab.write("big.flows", &groups);
    lab.flow_sync("apply br0 big.flows").exits(0);
    lab.flow_sync("diff br0 big.flows -O OpenFlow13")
        .exits(1)
        .says("no group is read");
    assert_alive(&lab);
}

#[test]
fn groups_that_can_no_longer_be_read_are_not_restored_as_they_once_were() {
    let lab = Lab::new();
    lab.add_flows(&BASE);
    lab.ofctl("add-group br0 group_id=20,type=all,bucket=actions=output:1");
    let guard = lab.guard("-O OpenFlow13");
    add_huge_group(&lab);
    guard.wait_for_mention("no group is read");
    lab.flow_sync("status br0")
        .exits(1)
        .says("group 20 is not guarded");
    lab.crash();
    lab.wait_for_flows(&BASE);
    assert!(!groups(&lab).concat().contains("group_id=20"));
    lab.flow_sync("status br0")
        .exits(1)
        .says("could not be read");
}
