//! Runs the OVSDB watcher example against a real server.

#[expect(dead_code, reason = "the test takes the place of `main`")]
#[path = "../examples/ovsdb_watcher.rs"]
mod example;

use ovs_sandbox::{Sandbox, wait_until};

#[tokio::test]
async fn the_watcher_prints_a_rows_life() {
    let ovs = Sandbox::start().unwrap();
    let args = [
        "Open_vSwitch".to_owned(),
        format!("unix:{}", ovs.db_socket().display()),
    ];
    let output = tempfile::NamedTempFile::new().unwrap();
    let path = output.path().to_owned();
    let operator = tokio::task::spawn_blocking(move || {
        let printed = |line: String| {
            wait_until(&line, || {
                std::fs::read_to_string(&path).unwrap().contains(&line)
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
    });
    tokio::select! {
        ended = example::watch(&args, output.as_file()) => panic!("{ended:?}"),
        checked = operator => checked.unwrap(),
    }
}
