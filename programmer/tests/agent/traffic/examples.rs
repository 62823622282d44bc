use std::io::Write;
use std::process::Stdio;

use ovs_sandbox::{Sandbox, wait_until};

use super::{await_sent, frame, receive, switch_with_ports};
use crate::example::{Running, example};
use crate::support::{BRIDGE, switch};

fn with_learning_switch(test: impl FnOnce(&Sandbox)) {
    let ovs = switch_with_ports();
    let _running = Running::start(example(&ovs, "learning_switch").arg(BRIDGE));
    await_flow_count(&ovs, 2);
    test(&ovs);
}

fn await_flow_count(ovs: &Sandbox, count: usize) {
    let flows = || ovs.dump_flows(BRIDGE).unwrap();
    let result = wait_until("the flows", || flows().len() == count);
    assert!(result.is_ok(), "expected {count} flows: {:#?}", flows());
}

#[test]
fn the_learning_switch_floods_until_it_knows_where_a_mac_is() {
    with_learning_switch(|ovs| {
        receive(ovs, "one", &frame(1, 2));
        await_sent(ovs, 2, 1);
        receive(ovs, "two", &frame(2, 1));
        await_sent(ovs, 1, 1);
        await_sent(ovs, 3, 1);
        await_flow_count(ovs, 6);

        receive(ovs, super::LONG_NAME, &frame(2, 1));
        await_sent(ovs, 1, 2);
        let moved = "table=1, dl_dst=02:00:00:00:00:02 actions=output:3".to_owned();
        let flows = ovs.dump_flows(BRIDGE).unwrap();
        assert!(flows.contains(&moved) && flows.len() == 6, "{flows:#?}");
    });
}

#[test]
fn the_learning_switch_forgets_a_silent_mac_and_learns_it_again() {
    with_learning_switch(|ovs| {
        for round in 1..=2 {
            // The datapath may still cache the expired flow.
            ovs.appctl(["revalidator/purge"]).unwrap();
            receive(ovs, "one", &frame(1, 2));
            await_sent(ovs, 2, round);
            // The switch's clock jumps past the example's idle timeout of 300 s.
            ovs.appctl(["time/warp", "301000"]).unwrap();
            // The second flow has no timeout: only the news of the first one's expiry removes it.
            await_flow_count(ovs, 2);
        }
    });
}

#[test]
fn the_tunnel_agent_follows_its_input_and_writes_nothing_before_start() {
    let ovs = switch();
    ovs.add_port(BRIDGE, "patch-int", 1).unwrap();
    let run = |lines: &[&str]| {
        let mut command = example(&ovs, "tunnel_agent");
        command.args([BRIDGE, "192.0.2.10"]).stdin(Stdio::piped());
        let mut agent = Running::start(&mut command);
        agent
            .input()
            .write_all(lines.join("\n").as_bytes())
            .unwrap();
        agent.finish()
    };
    let lines = [
        r#"{"add_network": {"id": "blue", "segment_id": 1001, "local_vlan": 1}}"#,
        r#"{"add_fdb_entries": {"blue": {"ports": {"192.0.2.11": [["fa:16:3e:00:00:01", "10.0.0.1"]]}}}}"#,
        r#""start""#,
        "not JSON",
        r#"{"add_fdb_entries": {"blue": {"ports": {"192.0.2.12": [["fa:16:3e:00:00:02", "10.0.0.2"]]}}}}"#,
        r#"{"remove_fdb_entries": {"blue": {"ports": {"192.0.2.11": [["fa:16:3e:00:00:01", "10.0.0.1"]]}}}}"#,
    ];
    run(&lines).unwrap();
    let flows = ovs.dump_flows(BRIDGE).unwrap().join("\n");
    assert!(flows.contains("fa:16:3e:00:00:02") && !flows.contains("fa:16:3e:00:00:01"));
    let ports = ovs.vsctl(["list-ports", BRIDGE]).unwrap();
    assert_eq!(ports.trim(), "patch-int\nvxlan-c000020c");

    assert!(run(&lines[..2]).is_err());
    assert_eq!(ovs.dump_flows(BRIDGE).unwrap().join("\n"), flows);
}
