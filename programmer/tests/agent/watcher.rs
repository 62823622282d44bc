//! Runs the OVSDB watcher example against a real server.

use ovs_sandbox::{Sandbox, wait_until};

use crate::example::{Running, example};

#[test]
fn the_watcher_prints_a_rows_life() {
    let ovs = Sandbox::start().unwrap();
    let output = tempfile::NamedTempFile::new().unwrap();
    let mut command = example(&ovs, "ovsdb_watcher");
    command.arg("Open_vSwitch");
    command.arg(format!("unix:{}", ovs.db_socket().display()));
    let _running = Running::start(command.stdout(output.reopen().unwrap()));

    let printed = |line: String| {
        wait_until(&line, || {
            std::fs::read_to_string(&output).unwrap().contains(&line)
        })
        .unwrap();
    };
    let created = ovs.vsctl(["create", "Queue", "dscp=1"]).unwrap();
    let uuid = created.trim();
    printed(format!("insert Queue {uuid} dscp=1\n"));
    ovs.vsctl(["set", "Queue", uuid, "other_config:a=b"])
        .unwrap();
    printed(format!(
        "modify Queue {uuid} other_config=[\"map\",[[\"a\",\"b\"]]]\n"
    ));
    ovs.vsctl(["destroy", "Queue", uuid]).unwrap();
    printed(format!("delete Queue {uuid}\n"));
}
