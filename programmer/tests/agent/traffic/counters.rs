use std::time::Duration;

use flow_programmer::FlowCounters;
use ofproto::message::FlowFilter;
use ofproto::{Cookie, Port, PortNo};

use super::{agent_with, frame, switch_with_ports, to};
use crate::support::Agent;

fn summary(counters: &[FlowCounters]) -> Vec<(String, u64, u64)> {
    let mut rows: Vec<_> = (counters.iter())
        .map(|found| (found.flow().to_string(), found.packets(), found.bytes()))
        .collect();
    rows.sort();
    rows
}

fn numbered(table: u8, count: u32) -> String {
    (0..count)
        .map(|n| format!("table={table},reg1={n},actions=drop\n"))
        .collect()
}

#[test]
fn a_scopes_counters_are_those_of_its_own_flows_once_each() {
    let agent = agent_with("priority=1,actions=drop\nin_port=one,actions=output:two");
    agent.set(&[("other", "in_port=two,actions=drop")]).unwrap();
    for _ in 0..3 {
        let bridge = &agent.bridge;
        let sent = bridge.packet_out(Port::named("one"), to(PortNo::TABLE), frame(1, 2));
        agent.wait(sent).unwrap();
    }
    let counters = agent.wait(agent.bridge.scope_counters("base")).unwrap();
    let expected = [
        ("in_port=one actions=output:two".to_owned(), 3, 180),
        ("priority=1 actions=drop".to_owned(), 0, 0),
    ];
    assert_eq!(summary(&counters), expected);
    assert!(
        agent
            .show("dump-flows")
            .contains("n_packets=3, n_bytes=180")
    );
    assert!(
        counters
            .iter()
            .all(|found| found.age() < Duration::from_secs(600))
    );
    assert!(
        agent
            .wait(agent.bridge.scope_counters("none"))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn a_large_scope_and_a_filter_are_read_across_many_replies() {
    let agent = agent_with(&(numbered(1, 2000) + "table=2,cookie=6,actions=drop"));
    agent.set(&[("other", &numbered(3, 10))]).unwrap();
    agent.ofctl("add-flow", "table=3,cookie=5,actions=drop");
    let scope = |name| agent.wait(agent.bridge.scope_counters(name)).unwrap().len();
    assert_eq!((scope("base"), scope("other")), (2001, 10));

    let filtered = |filter| {
        agent
            .wait(agent.bridge.flow_counters(filter))
            .unwrap()
            .len()
    };
    let all = FlowFilter::default();
    assert_eq!(filtered(all), 2012);
    assert_eq!(filtered(all.with_table(3)), 11);
    assert_eq!(filtered(all.with_cookie(Cookie::new(5), u64::MAX)), 1);
}

#[test]
fn counters_and_the_dumps_of_syncs_are_kept_apart() {
    // With no monitor, every sync starts with a dump.
    let agent = Agent::on(switch_with_ports(), |builder| builder.monitor(false));
    let (large, small) = (numbered(1, 1000), numbered(2, 3));
    agent.set(&[("large", &large), ("small", &small)]).unwrap();
    let read = async {
        loop {
            let filter = FlowFilter::default().with_table(2);
            assert_eq!(agent.bridge.flow_counters(filter).await.unwrap().len(), 3);
        }
    };
    let sync = async {
        for round in 1..=5 {
            let mut transaction = agent.bridge.transaction();
            transaction.replace("growing", crate::support::rules(&numbered(3, round)));
            let report = transaction.submit().unwrap().settled().await.unwrap();
            assert_eq!(report.added(), 1);
        }
    };
    agent.wait(async {
        tokio::select! { () = read => {}, () = sync => {} }
    });
}
