use flow_programmer::{Error, Event};
use ofproto::Cookie;
use ovs_sandbox::Daemon;

use crate::support::{Agent, BRIDGE, rules, switch};

#[test]
fn an_equal_flow_stays_until_its_last_scope_lets_go() {
    let agent = Agent::start();
    let flow = "priority=1 actions=drop";
    assert_eq!(
        agent
            .set(&[
                ("a", flow),
                ("b", flow),
                ("keep", "priority=2 actions=drop")
            ])
            .unwrap()
            .added(),
        2
    );
    assert!(!agent.set(&[("a", "")]).unwrap().has_changes());
    assert_eq!(agent.set(&[("b", "")]).unwrap().deleted(), 1);
    assert_eq!(agent.flows(), ["priority=2 actions=drop"]);
}

#[test]
fn conjunctions_on_one_match_merge_and_part() {
    let agent = Agent::start();
    agent
        .set(&[
            ("a", "ip,actions=conjunction(1,1/2)"),
            ("b", "ip,actions=conjunction(2,1/2)"),
        ])
        .unwrap();
    assert_eq!(
        agent.flows(),
        ["ip actions=conjunction(1,1/2),conjunction(2,1/2)"]
    );
    assert_eq!(agent.set(&[("a", "")]).unwrap().modified(), 1);
    assert_eq!(agent.flows(), ["ip actions=conjunction(2,1/2)"]);
}

#[test]
fn a_collision_names_both_places_and_changes_nothing() {
    let agent = Agent::start();
    agent
        .set(&[("a", "ip,actions=drop"), ("b", "arp,actions=drop")])
        .unwrap();
    let error = agent
        .set(&[("b", "tcp,actions=drop\nip,actions=NORMAL")])
        .unwrap_err();
    let Error::Collision { first, second, .. } = error else {
        panic!("{error}")
    };
    assert_eq!(
        (first.to_string(), second.to_string()),
        ("a:1".into(), "b:2".into())
    );
    assert_eq!(agent.set(&[]).unwrap().unchanged(), 2);
    assert_eq!(agent.flows(), ["arp actions=drop", "ip actions=drop"]);
}

#[test]
fn a_refused_scope_keeps_its_old_flows_and_the_others_go_on() {
    let agent = Agent::start();
    agent
        .set(&[("a", "ip,actions=drop"), ("b", "arp,actions=drop")])
        .unwrap();
    let error = agent
        .set(&[
            ("a", "udp,actions=drop\ntcp,actions=group:9"),
            ("b", "arp,actions=NORMAL"),
        ])
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("a:2: the switch refused it with OFPBAC_BAD_OUT_GROUP"),
        "{error}"
    );
    let expected = ["arp actions=NORMAL", "ip actions=drop"];
    assert_eq!(agent.flows(), expected);
    agent.ovs.restart(Daemon::Switch).unwrap();
    agent.await_flows(&expected);
}

#[test]
fn a_scope_that_was_never_accepted_protects_an_earlier_process_s_flows() {
    let ovs = switch();
    ovs.ofctl(["add-flow", BRIDGE, "cookie=7,ip,actions=drop"])
        .unwrap();
    let agent = Agent::on(ovs, |builder| builder.owner(Cookie::new(7)));
    agent
        .set(&[
            ("a", "ip,actions=drop\ntcp,actions=group:9"),
            ("b", "arp,actions=drop"),
        ])
        .unwrap_err();
    assert_eq!(
        agent.flows(),
        [
            "cookie=0x7, arp actions=drop",
            "cookie=0x7, ip actions=drop"
        ]
    );
    assert_eq!(
        agent.set(&[("a", "tcp,actions=drop")]).unwrap().deleted(),
        1
    );
}

#[test]
fn nothing_is_written_or_deleted_before_start() {
    let ovs = switch();
    ovs.ofctl(["add-flow", BRIDGE, "cookie=7,ip,actions=drop"])
        .unwrap();
    let agent = Agent::on(ovs, |builder| builder.owner(Cookie::new(7)));
    let mut transaction = agent.bridge.transaction();
    transaction.replace("early", rules("arp,actions=drop"));
    transaction.submit().unwrap();
    // The dump queues behind the transaction, and needs the switch.
    assert_eq!(agent.wait(agent.bridge.dump()).unwrap().lines().count(), 1);
    assert_eq!(agent.flows(), ["cookie=0x7, ip actions=drop"]);

    let report = agent.set(&[("late", "ip,actions=drop")]).unwrap();
    assert_eq!(
        (report.added(), report.deleted(), report.unchanged()),
        (1, 0, 1)
    );
}

#[test]
fn changes_made_while_the_switch_is_away_arrive_with_it() {
    let agent = Agent::start();
    agent
        .set(&[("a", "ip,actions=drop"), ("b", "arp,actions=drop")])
        .unwrap();
    let mut events = agent.bridge.events();
    agent.ovs.kill(Daemon::Switch).unwrap();
    assert!(matches!(
        agent.wait(events.next()),
        Some(Event::Disconnected(_))
    ));
    let mut transaction = agent.bridge.transaction();
    transaction.replace("a", rules("tcp,actions=drop"));
    let revision = transaction.submit().unwrap();
    agent.ovs.launch(Daemon::Switch).unwrap();
    assert_eq!(agent.wait(revision.settled()).unwrap().added(), 2);
    assert_eq!(agent.flows(), ["arp actions=drop", "tcp actions=drop"]);
}

#[test]
fn a_flow_that_a_repair_cannot_install_is_held_while_the_rest_returns() {
    let agent = Agent::start();
    agent.ofctl("add-group", "group_id=9,type=all");
    agent
        .set(&[("a", "ip,actions=drop\ntcp,actions=group:9")])
        .unwrap();
    agent.ovs.restart(Daemon::Switch).unwrap();
    agent.await_flows(&["ip actions=drop"]);
    agent.ofctl("add-group", "group_id=9,type=all");
    agent.await_flows(&["ip actions=drop", "tcp actions=group:9"]);
}

#[test]
fn a_stray_whose_match_openflow_1_3_cannot_show_is_still_deleted() {
    let ovs = switch();
    for lossy in [
        "dl_vlan=0xffff,actions=NORMAL",
        "vlan_tci=0x2000/0xe000,actions=NORMAL",
    ] {
        assert!(
            ovs.command("ovs-ofctl")
                .args(["add-flow", BRIDGE, lossy])
                .status()
                .unwrap()
                .success()
        );
    }
    let agent = Agent::on(ovs, |builder| builder.exclusive(true));
    assert_eq!(agent.set(&[("a", "ip,actions=drop")]).unwrap().deleted(), 2);
    assert_eq!(agent.flows(), ["ip actions=drop"]);
}

/// The caller's own work, however slow, is not the switch timing out.
#[tokio::test]
async fn the_time_before_a_read_ahead_starts_does_not_count_against_the_switch() {
    let ovs = ovs_sandbox::Sandbox::start().unwrap();
    ovs.add_bridge("br0").unwrap();
    let limit = std::time::Duration::from_secs(3);
    let builder = flow_programmer::Programmer::builder("br0").run_dir(ovs.dir());
    let (bridge, driver) = builder
        .read_ahead(true)
        .give_up_after(limit)
        .build()
        .unwrap();
    tokio::spawn(driver.run());
    tokio::time::sleep(limit + limit / 10).await;
    let mut tx = bridge.transaction();
    tx.replace(
        "all",
        flow_programmer::ofproto::parse_flows("actions=drop").unwrap(),
    );
    let revision = tx.submit().unwrap();
    bridge.start();
    assert_eq!(revision.settled().await.unwrap().added(), 1);
}
