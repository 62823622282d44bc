//! Flows that are sent ahead of the first transaction change nothing but the time that it takes.

use flow_programmer::Error;
use ofproto::parse_flows;
use ovs_sandbox::{Daemon, wait_until};

use crate::support::{Agent, BRIDGE, switch};

const GUESS: &str = "table=1,actions=drop\ntable=2,actions=output:vm1\ntable=3,actions=drop\n";
const GUESSED: [&str; 3] = [
    "table=1, actions=drop",
    "table=2, actions=output:1",
    "table=3, actions=drop",
];

/// An agent whose guess is in an open bundle on an empty bridge.
fn agent() -> Agent {
    let ovs = switch();
    ovs.add_port(BRIDGE, "vm1", 1).unwrap();
    let agent = Agent::on(ovs, |builder| builder.read_ahead(true));
    agent.log_messages();
    agent.bridge.send_ahead(parse_flows(GUESS).unwrap());
    wait_until("the guess", || agent.count_in_log("ADD table:3") == 1).unwrap();
    assert_eq!(agent.flows(), [""; 0]);
    agent
}

#[test]
fn a_right_guess_is_not_sent_again() {
    let agent = agent();
    let rest =
        "meter=1,pktps,band=type=drop,rate=1\ngroup_id=1,type=all\ntable=4,actions=meter:1,group:1";
    assert_eq!(agent.set(&[("a", GUESS), ("b", rest)]).unwrap().added(), 6);
    assert_eq!(agent.flows()[..3], GUESSED);
    assert_eq!(agent.flows().len(), 4);
    assert_eq!(agent.count_in_log("ADD table:"), 4);
    assert_eq!(agent.count_in_log("COMMIT_REQUEST"), 1);
}

#[test]
fn a_flow_that_a_later_line_replaces_is_overwritten_in_the_same_bundle() {
    let agent = agent();
    agent
        .set(&[("a", &format!("{GUESS}table=3,actions=output:1"))])
        .unwrap();
    assert_eq!(
        agent.flows(),
        [GUESSED[0], GUESSED[1], "table=3, actions=output:1"]
    );
    assert_eq!(agent.count_in_log("ADD table:"), 4);
}

#[test]
fn a_guess_with_a_flow_too_many_is_discarded() {
    let agent = agent();
    agent
        .set(&[("a", &format!("{GUESS}delete table=3"))])
        .unwrap();
    assert_eq!(agent.flows(), GUESSED[..2]);
    assert_eq!(agent.count_in_log("DISCARD_REQUEST"), 1);
}

#[test]
fn a_guess_never_overwrites_what_another_owner_has_written_since() {
    let agent = agent();
    agent.ofctl("add-flow", "cookie=9,table=3,actions=output:1");
    assert_eq!(agent.set(&[("a", GUESS)]).unwrap().held(), 1);
    assert_eq!(agent.flows()[0], "cookie=0x9, table=3, actions=output:1");
    assert_eq!(agent.flows().len(), 3);
}

#[test]
fn a_guess_that_the_switch_refuses_at_the_commit_is_blamed_on_its_line() {
    let agent = agent();
    let limit = "-- --id=@t create flow_table flow_limit=0 overflow_policy=refuse \
                 -- set bridge br0 flow_tables:2=@t";
    agent.ovs.vsctl(limit.split_whitespace()).unwrap();
    let Err(Error::Refused(refused)) = agent.set(&[("a", GUESS)]) else {
        panic!("the switch took it");
    };
    assert_eq!(refused[0].place().line(), Some(2));
    assert_eq!(agent.flows(), [""; 0]);
}

#[test]
fn a_guess_that_the_switch_has_dropped_or_lost_is_sent_again() {
    let agent = agent();
    let timeout = "set open_vswitch . other_config:bundle-idle-timeout=1";
    agent.ovs.vsctl(timeout.split(' ')).unwrap();
    wait_until("the timeout", || {
        // The switch looks at its bundles only when something wakes it.
        agent.flows().is_empty() && agent.count_in_log("OFPBFC_TIMEOUT") > 0
    })
    .unwrap();
    agent.set(&[("a", GUESS)]).unwrap();
    assert_eq!(agent.flows(), GUESSED);

    let agent = self::agent();
    agent.ovs.restart(Daemon::Switch).unwrap();
    agent.set(&[("a", GUESS)]).unwrap();
    assert_eq!(agent.flows(), GUESSED);
}
