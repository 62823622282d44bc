//! `run` starts from the state folder when its files will not do.

use std::fs;

use testkit::command::guard::{GROUP, METER, METERED};
use testkit::command::overlay::overlay_to;
use testkit::command::{BASE, DROP, EXTRA, Lab, base_and};

const RUN: &str = "run br0 main.flows --state-dir state";

#[test]
fn the_last_good_state_is_restored_whatever_is_wrong_with_the_files() {
    let lab = Lab::new();
    let lines = [
        GROUP,
        METER,
        METERED,
        "arp,actions=drop",
        "arp,actions=output:vm3",
    ];
    lab.write("main.flows", &base_and(&lines));
    lab.write("more.flows", &["# nothing yet"]);
    lab.flow_sync("apply br0 main.flows more.flows --state-dir state")
        .exits(0);
    let before = lab.contents();
    let mistakes = [
        (Some("actions=nonsense:"), "more.flows:1"),
        (Some("arp,actions=NORMAL"), "has the same table"),
        (Some("actions=group:7"), "OFPBAC_BAD_OUT_GROUP"),
        (None, "cannot read more.flows"),
    ];
    for (line, cause) in mistakes {
        match line {
            Some(line) => lab.write("more.flows", &[line]),
            None => fs::remove_file(lab.path("more.flows")).unwrap(),
        }
        lab.crash();
        let daemon = lab.spawn(&format!("{RUN} more.flows"));
        daemon.wait_for_mention("keeping the last good state, from the state folder");
        lab.wait_for_contents(&before);
        lab.flow_sync("status br0").exits(1).says(cause);
        lab.crash();
        lab.wait_for_contents(&before);
    }
}

#[test]
fn it_follows_the_ports_and_gives_way_to_mended_files() {
    let lab = Lab::new();
    lab.write("main.flows", &base_and(&["arp,actions=output:vm3"]));
    lab.flow_sync("apply br0 main.flows --state-dir state")
        .exits(0);
    lab.write("main.flows", &["actions=nonsense:"]);
    lab.flow_sync("run br0 main.flows --state-dir empty")
        .fails_with("main.flows:1");
    lab.crash_and("set interface vm3 ofport_request=8");
    let _daemon = lab.spawn(RUN);
    lab.wait_for_flows(&base_and(&["arp actions=output:8"]));
    lab.write("main.flows", &BASE[..1]);
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&[DROP]);
    lab.flow_sync("status br0").exits(0);
}

#[test]
fn an_overlay_comes_back_with_its_tunnels() {
    let lab = Lab::with_patch_port();
    lab.write_overlay(&overlay_to(&[11, 12]));
    lab.flow_sync("apply br0 overlay.json --state-dir state")
        .exits(0);
    lab.write("overlay.json", &["{"]);
    lab.crash_and("del-port vxlan-c000020b");
    let _daemon = lab.spawn("run br0 overlay.json --state-dir state");
    lab.wait_for_hosts(&[11, 12]);
}

#[test]
fn files_that_lost_their_flows_along_with_the_bridge_do_not_replace_it() {
    let lab = Lab::new();
    lab.flow_sync("apply br0 main.flows --state-dir state")
        .exits(0);
    let cases = [
        (&[][..], "", "is now empty"),
        (&["# nothing"], "", "--allow-empty"),
        (&[DROP], "--max-deletes 1", "over the limit"),
    ];
    for (lines, flags, cause) in cases {
        lab.write("main.flows", lines);
        lab.crash();
        let daemon = lab.spawn(&format!("{RUN} {flags}"));
        daemon.wait_for_mention(cause);
        lab.wait_for_flows(&BASE);
    }
}

#[test]
fn nothing_is_deleted_while_the_files_are_tried_again_in_vain() {
    let lab = Lab::new();
    lab.flow_sync("apply br0 main.flows --state-dir state")
        .exits(0);
    lab.add_flows(&[EXTRA]);
    lab.write("main.flows", &["actions=group:7"]);
    let mut daemon = lab.spawn(&format!("{RUN} --exclusive"));
    daemon.wait_for_log("keeping the last good state");
    for _ in 0..3 {
        lab.flow_sync("reload br0").exits(2);
        lab.catch_up();
    }
    lab.assert_flows(&base_and(&[EXTRA]));
}
