//! An agent that remembers what it has installed.

use std::fs;
use std::path::Path;

use flow_programmer::ofproto::{Flow, Ruleset, parse_flows};
use flow_programmer::{
    Contents, ProblemKind, Programmer, State, Tos, Tunnel, TunnelOptions, TunnelType,
};
use ovs_sandbox::Sandbox;
use tokio::task::JoinHandle;

const RULES: &str = "{class=0xffff,type=0,len=4}->tun_metadata0
meter=1,pktps,band=type=drop,rate=10
group_id=1,type=select,selection_method=hash,fields(ip_src),bucket=actions=output:vm1
cookie=0x7,table=4,importance=3,priority=1,in_port=vm1,actions=meter:1,group:1";

fn switch() -> Sandbox {
    let ovs = Sandbox::start().unwrap();
    ovs.add_bridge("br0").unwrap();
    ovs.add_port("br0", "vm1", 1).unwrap();
    ovs
}

fn agent(
    ovs: &Sandbox,
    state: &Path,
    limit: usize,
) -> (Programmer, JoinHandle<impl Sized + use<>>) {
    let builder = Programmer::builder("br0")
        .run_dir(ovs.dir())
        .state_dir(state);
    let (bridge, driver) = builder.max_deletes(limit).build().unwrap();
    (bridge, tokio::spawn(driver.run()))
}

async fn stop(driver: JoinHandle<impl Sized>) {
    driver.abort();
    assert!(driver.await.is_err());
}

fn everything() -> Contents {
    let options = TunnelOptions::default()
        .vxlan_udp_port(8472)
        .csum(true)
        .tos(Tos::Dscp(46));
    let [local, remote] = ["192.0.2.10", "192.0.2.11"].map(|it| it.parse().unwrap());
    let tunnel = Tunnel::new(TunnelType::Vxlan, local, remote, options);
    Contents::from(RULES.parse::<Ruleset>().unwrap()).with_tunnels([tunnel])
}

fn flow(text: &str) -> Vec<Flow> {
    parse_flows(text).unwrap()
}

#[tokio::test]
async fn a_scope_that_the_next_process_lacks_goes_once_that_is_complete_and_within_its_limit() {
    let ovs = switch();
    let state = ovs.dir().join("state");
    let (bridge, driver) = agent(&ovs, &state, 9);
    let mut tx = bridge.transaction();
    tx.replace("base", flow("priority=0,actions=drop"))
        .replace("pod", everything());
    let revision = tx.submit().unwrap();
    bridge.start();
    revision.settled().await.unwrap();
    stop(driver).await;

    // Each process that may not delete it has to pass it on.
    for (is_incomplete, limit, deleted) in [(true, 9, 0), (false, 1, 0), (false, 9, 4)] {
        let (bridge, driver) = agent(&ovs, &state, limit);
        let mut tx = bridge.transaction();
        tx.replace("base", flow("priority=0,actions=drop"))
            .hold_refused();
        if is_incomplete {
            tx.incomplete();
        }
        let revision = tx.submit().unwrap();
        bridge.start();
        assert_eq!(revision.settled().await.unwrap().deleted(), deleted);
        bridge.saved().await.unwrap();
        let status = bridge.status().await.unwrap();
        let is_limited = status
            .problems()
            .iter()
            .any(|it| it.kind() == ProblemKind::DeletionLimit);
        assert_eq!(is_limited, limit == 1);
        assert!(deleted > 0 || status.state() != State::InSync);
        stop(driver).await;
    }
    assert_eq!(ovs.dump_flows("br0").unwrap(), ["priority=0 actions=drop"]);
    assert_eq!(ovs.vsctl(["list-ports", "br0"]).unwrap().trim(), "vm1");
}

/// The sample was written by the first build that had this format, and never changes.
#[tokio::test]
async fn a_store_of_format_1_gives_back_all_that_was_put_in() {
    let ovs = switch();
    let state = ovs.dir().join("state");
    let store = state.join("installed/br0.store");
    fs::create_dir_all(store.parent().unwrap()).unwrap();
    fs::write(store, include_bytes!("installed-1.store")).unwrap();
    let (bridge, _driver) = agent(&ovs, &state, 9);
    let [(name, contents)] = bridge.last_good().await.unwrap().try_into().unwrap();
    assert_eq!(name, "pod");

    let mut tx = bridge.transaction();
    tx.replace(name, contents);
    let revision = tx.submit().unwrap();
    bridge.start();
    assert_eq!(revision.settled().await.unwrap().change_count(), 5);
    let mut tx = bridge.transaction();
    tx.replace("pod", everything());
    assert!(!tx.submit().unwrap().settled().await.unwrap().has_changes());
}

#[tokio::test]
async fn the_folder_follows_each_small_change_to_a_large_scope() {
    let (ovs, state) = (switch(), tempfile::tempdir().unwrap());
    let (bridge, _driver) = agent(&ovs, state.path(), 1000);
    let line = |key: u32, port: &str| format!("reg0={key},actions=output:{port}");
    let mut lines: Vec<String> = (1..=200).map(|key| line(key, "vm1")).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for step in 1..=30 {
        // Some of the new lines repeat a key, and some of those that go were in force over another.
        let new = line(random.u32(195..=205), ["vm1", "7"][step % 2]);
        lines.insert(random.usize(190..=lines.len()), new);
        lines.remove(random.usize(190..lines.len()));
        let mut transaction = bridge.transaction();
        transaction.replace("a", parse_flows(&lines.join("\n")).unwrap());
        let revision = transaction.submit().unwrap();
        bridge.start();
        revision.settled().await.unwrap();
        bridge.saved().await.unwrap();
        let (_, saved) = bridge.last_good().await.unwrap().remove(0);
        let printed = saved
            .flows()
            .iter()
            .map(|it| it.to_string().replace("vm1", "1"));
        let mut printed: Vec<String> = printed.collect();
        printed.sort();
        assert_eq!(printed, ovs.dump_flows("br0").unwrap());
    }
}
