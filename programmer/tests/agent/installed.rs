//! Waiting until nothing of a revision is held.

use std::pin::pin;
use std::task::{Context, Waker};

use crate::support::{Agent, BRIDGE, rules, switch};

#[test]
fn a_revision_is_installed_only_once_none_of_it_is_held() {
    // Holds beyond the report's limit count too.
    let agent = Agent::on(switch(), |builder| builder.report_limit(0));
    agent
        .set(&[
            ("stuck", "in_port=never,actions=drop"),
            ("first", "in_port=p0,actions=drop"),
        ])
        .unwrap();
    for (number, text) in (1..).zip([
        "in_port=PORT,actions=drop",
        "arp,actions=output:PORT",
        "group_id=1,type=all,bucket=output:PORT",
        // Another scope was the first to desire this one.
        "in_port=p0,actions=drop",
    ]) {
        let port = format!("p{}", number % 4);
        let revision = agent
            .submit("pod", rules(&text.replace("PORT", &port)))
            .unwrap();
        let mut installed = pin!(revision.installed());
        for _ in 0..3 {
            agent.set(&[("other", "table=9,actions=drop")]).unwrap();
            let polled = installed
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()));
            assert!(polled.is_pending(), "{text}");
        }
        agent.ovs.add_port(BRIDGE, &port, number).unwrap();
        assert!(agent.wait(installed).unwrap().held() > 0);
        let bridge = agent.show("dump-flows") + &agent.show("dump-groups");
        let uses = [format!("in_port={number} "), format!("output:{number}")];
        assert!(uses.iter().any(|it| bridge.contains(it)), "{bridge}");
    }
}

#[test]
fn a_port_that_has_just_been_added_is_waited_for() {
    let agent = Agent::start();
    for number in 1..=20 {
        let port = format!("pod{number}");
        agent
            .ovs
            .vsctl(["--no-wait", "add-port", BRIDGE, &port])
            .unwrap();
        let revision = agent.submit(&port, rules(&format!("in_port={port},actions=drop")));
        agent.wait(revision.unwrap().installed()).unwrap();
        assert_eq!(agent.flows().len(), number);
    }
}

#[test]
fn an_observer_calls_installed_only_what_is() {
    let agent = Agent::on(switch(), |builder| builder.observe(true));
    let mut installed = pin!(
        agent
            .submit("a", rules("actions=drop"))
            .unwrap()
            .installed()
    );
    for _ in 0..3 {
        agent.set(&[]).unwrap();
        assert!(
            installed
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
                .is_pending()
        );
    }
    agent.ofctl("add-flow", "actions=drop");
    assert!(!agent.wait(installed).unwrap().has_changes());
}
