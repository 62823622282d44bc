use std::net::{IpAddr, Ipv4Addr};

use flow_programmer::TunnelType;
use flow_programmer::overlay::{DEFAULT_COOKIE, FdbEntry, Network, Overlay, Settings};
use ofproto::{Flow, MacAddr, PortNo};
use serde_json::json;

use super::{agent, ports, receive, settle};
use crate::support::{Agent, BRIDGE};

const MAX_FLOOD_HOSTS: usize = 4088;

fn ip(number: u32) -> IpAddr {
    Ipv4Addr::from_bits(0x0a00_0000 + number).into()
}

fn station(number: u16, address: u32) -> FdbEntry {
    let [high, low] = number.to_be_bytes();
    FdbEntry::Mac(MacAddr::from([0xfa, 0x16, 0x3e, 0, high, low]), ip(address))
}

fn blue() -> Overlay {
    let mut overlay = Overlay::new(Settings::new(ip(0)).arp_responder(true));
    overlay
        .add_network("blue", Network::new(TunnelType::Vxlan, 1001, 1).unwrap())
        .unwrap();
    overlay
}

fn flows(overlay: &Overlay) -> Vec<Flow> {
    overlay.contents(DEFAULT_COOKIE).unwrap().flows().to_vec()
}

#[test]
fn one_more_mac_costs_the_same_allocations_whatever_the_size_of_the_database() {
    let agent = agent();
    let cost = |macs: u16| {
        let mut overlay = blue();
        (1..=macs).for_each(|mac| {
            overlay
                .add("blue", ip(1), station(mac, 1000 + u32::from(mac)))
                .unwrap()
        });
        settle(&agent, &mut overlay);
        let counted = allocation_counter::measure(|| {
            overlay
                .add("blue", ip(1), station(macs + 1, 1001 + u32::from(macs)))
                .unwrap();
            overlay.submit(&agent.bridge).unwrap();
        });
        counted.count_total
    };
    let (small, large) = (cost(10), cost(5000));
    // The channel to the driver grows by a block now and then.
    assert!(
        small > 0 && large <= small + 2,
        "{small} allocations, then {large}"
    );
}

#[test]
fn removing_a_network_removes_its_flows_and_the_ports_that_only_it_used() {
    let (agent, mut overlay) = (agent(), blue());
    overlay.add("blue", ip(1), FdbEntry::Flood).unwrap();
    settle(&agent, &mut overlay);
    let before = (agent.flows(), ports(&agent));

    overlay
        .add_network("red", Network::new(TunnelType::Vxlan, 1002, 2).unwrap())
        .unwrap();
    overlay.add("red", ip(1), FdbEntry::Flood).unwrap();
    overlay.add("red", ip(2), station(1, 50)).unwrap();
    let report = settle(&agent, &mut overlay);
    assert_eq!((report.added(), report.ports_added()), (5, 1));
    overlay.remove_network("red");
    let report = settle(&agent, &mut overlay);
    assert_eq!((report.deleted(), report.ports_deleted()), (5, 1));
    assert_eq!((agent.flows(), ports(&agent)), before);
}

#[test]
fn an_address_answers_with_its_latest_mac_and_a_late_remove_spares_it() {
    let mut overlay = blue();
    overlay.add("blue", ip(1), station(1, 50)).unwrap();
    overlay.add("blue", ip(2), station(2, 50)).unwrap();
    overlay.remove("blue", ip(1), station(1, 50));
    let mut fresh = blue();
    fresh.add("blue", ip(2), station(2, 50)).unwrap();
    assert_eq!(flows(&overlay), flows(&fresh));
}

#[test]
fn a_mac_that_moves_to_this_host_stops_going_to_its_old_one() {
    let mut overlay = blue();
    overlay.add("blue", ip(1), station(1, 50)).unwrap();
    overlay.add("blue", ip(0), station(1, 50)).unwrap();
    assert_eq!(flows(&overlay), flows(&blue()));
}

#[test]
fn a_bad_message_changes_nothing() {
    let mut overlay = blue();
    let good = json!([["fa:16:3e:00:00:01", "10.0.0.50"]]);
    let bad = [
        (
            json!({ "ports": { "10.0.0.1": good, "10.0.0.2": [["fa:16:3e", "10.0.0.51"]] } }),
            "\"fa:16:3e\" is not a MAC",
        ),
        (
            json!({ "ports": { "10.0.0.1": good, "host2": good } }),
            "\"host2\" is not an IPv4 or IPv6",
        ),
        (
            json!({ "segment_id": 7, "ports": { "10.0.0.1": good } }),
            "is vxlan segment 1001 here",
        ),
    ];
    for (body, expected) in bad {
        let error = receive(
            &mut overlay,
            &json!({ "method": "add_fdb_entries", "fdb_entries": { "blue": body } }),
        )
        .unwrap_err();
        assert!(
            error.contains(expected) && error.contains("\"blue\""),
            "{error}"
        );
        assert_eq!(flows(&overlay), flows(&blue()));
    }
}

#[test]
fn the_longest_flood_list_installs_whole_and_one_more_is_refused_by_name() {
    let mut overlay = blue();
    (1..=MAX_FLOOD_HOSTS as u32)
        .for_each(|host| overlay.add("blue", ip(host), FdbEntry::Flood).unwrap());
    let error = overlay
        .add("blue", ip(9999), FdbEntry::Flood)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"blue\" floods to more than 4088"),
        "{error}"
    );

    // Numbers stand in for the ports, which would take the switch minutes to make.
    let mut flood = flows(&overlay).pop().unwrap();
    let link = flood.link(|name| {
        u32::from_str_radix(&name[name.len() - 4..], 16)
            .ok()
            .map(PortNo::new)
    });
    assert!(matches!(link, ofproto::Link::Complete));
    let agent = agent();
    agent.set(&[("flood", &flood.view().to_string())]).unwrap();
    assert_eq!(agent.flows()[0].matches("output:").count(), MAX_FLOOD_HOSTS);
}

#[test]
fn an_entry_that_the_switch_refuses_is_held_until_it_fits() {
    let (agent, mut overlay) = (agent(), blue());
    let limit = [
        "--",
        "--id=@t",
        "create",
        "Flow_Table",
        "flow_limit=1",
        "overflow_policy=refuse",
    ];
    agent
        .ovs
        .vsctl(
            limit
                .into_iter()
                .chain(["--", "set", "Bridge", BRIDGE, "flow_tables:20=@t"]),
        )
        .unwrap();
    settle(&agent, &mut overlay);
    overlay.add("blue", ip(1), station(1, 50)).unwrap();
    let report = settle(&agent, &mut overlay);
    assert!(
        report.holds()[0].reason().contains("OFPFMFC_TABLE_FULL"),
        "{report:?}"
    );

    agent
        .ovs
        .vsctl(["clear", "Bridge", BRIDGE, "flow_tables"])
        .unwrap();
    let installed = || {
        agent
            .flows()
            .iter()
            .any(|flow| flow.contains("dl_dst=fa:16:3e:00:00:01"))
    };
    ovs_sandbox::wait_until("the held flow", installed).unwrap();
}

#[test]
fn a_change_over_the_deletion_limit_spares_flows_and_loses_no_entry() {
    let agent = Agent::on(agent().stop(), |builder| builder.max_deletes(0));
    let mut overlay = blue();
    overlay.add("blue", ip(1), station(1, 50)).unwrap();
    settle(&agent, &mut overlay);
    overlay.remove("blue", ip(1), station(1, 50));
    overlay.add("blue", ip(1), station(2, 51)).unwrap();
    let report = settle(&agent, &mut overlay);
    assert_eq!(
        (report.added(), report.deleted(), report.spared()),
        (2, 0, 2)
    );
}

#[test]
fn a_change_to_a_put_overlay_is_taken_back_with_it() {
    let agent = Agent::on(crate::support::switch(), |builder| builder.exclusive(true));
    agent.ofctl("add-flow", "table=9,actions=drop");
    let mut overlay = Overlay::new(Settings::new("192.0.2.10".parse().unwrap()));
    let cookie = flow_programmer::overlay::DEFAULT_COOKIE;
    let mut whole = agent.bridge.transaction();
    whole
        .all_or_nothing()
        .replace("bad", crate::support::rules("table=8,actions=group:7"));
    overlay.put(&mut whole, "tun", cookie).unwrap();
    let whole = whole.submit().unwrap();
    let network = Network::new(TunnelType::Vxlan, 1001, 1).unwrap();
    overlay.add_network("blue", network).unwrap();
    let mut change = agent.bridge.transaction();
    overlay
        .put_changes(change.hold_refused(), "tun", cookie)
        .unwrap();
    let change = change.submit().unwrap();
    agent.bridge.start();

    assert!(agent.wait(whole.settled()).is_err());
    assert!(agent.wait(change.settled()).is_err());
    agent.wait(agent.bridge.status()).unwrap();
    assert_eq!(agent.flows(), ["table=9, actions=drop"]);
}
