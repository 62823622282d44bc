//! Ports by name.

use ofproto::{Flow, Link, PortNo};
use testkit::openflow::parse as flow;

fn link(flow: &mut Flow, ports: &[(&str, u32)]) -> Link<Flow> {
    flow.link(|name| {
        ports
            .iter()
            .find(|port| port.0 == name)
            .map(|port| PortNo::new(port.1))
    })
}

#[test]
fn a_flow_follows_its_ports_as_they_come_and_go() {
    let mut named = flow("in_port=a,actions=output:b,resubmit(c,2),output:d");
    let fresh = named.clone();
    assert_eq!(
        link(&mut named, &[("a", 1), ("b", 2), ("c", 3), ("d", 4)]),
        Link::Complete
    );
    assert_eq!(
        named.view(),
        flow("in_port=1,actions=2,resubmit(3,2),4").view()
    );

    let Link::Partial(partial) = link(&mut named, &[("a", 5), ("c", 6), ("d", 7)]) else {
        panic!("only an output is absent");
    };
    assert_eq!(
        partial.view(),
        flow("in_port=5,actions=resubmit(6,2),7").view()
    );
    assert_eq!(
        partial.to_string(),
        "in_port=a actions=resubmit(c,2),output:d"
    );

    assert_eq!(
        link(&mut named, &[("a", 1), ("b", 2), ("d", 4)]),
        Link::Blocked
    );
    assert_eq!(
        link(&mut named, &[("b", 2), ("c", 3), ("d", 4)]),
        Link::Blocked
    );
    assert_eq!(link(&mut named, &[]), Link::Blocked);
    assert_eq!(named, fresh);
}

#[test]
fn a_number_that_is_no_port_counts_as_absent() {
    for number in [70_000, u32::MAX] {
        assert_eq!(
            link(&mut flow("in_port=a,actions="), &[("a", number)]),
            Link::Blocked
        );
    }
}

#[test]
fn unlinked_flows_keep_different_matches() {
    let (a, b) = (flow("in_port=a,actions="), flow("in_port=b,actions="));
    assert_ne!(a.view().matching(), b.view().matching());
}

#[test]
fn a_number_is_not_printed_as_the_name_that_shares_it() {
    let text = "in_port=a actions=output:1,resubmit(b,2),resubmit(c,2)";
    let mut named = flow(text);
    assert_eq!(link(&mut named, &[("a", 1)]), Link::Blocked);
    assert_eq!(named.to_string(), text);
}

#[test]
fn a_dumped_flow_takes_names_and_then_new_numbers() {
    let mut dumped = flow("in_port=1,actions=2,resubmit(1,3),LOCAL,9");
    dumped.name_ports(|port| (port.get() != 9).then(|| format!("p{port}").into()));
    assert_eq!(
        dumped.port_names().map(|name| &**name).collect::<Vec<_>>(),
        ["p1", "p2", "p1"]
    );
    assert_eq!(link(&mut dumped, &[("p1", 5), ("p2", 6)]), Link::Complete);
    assert_eq!(
        dumped.view(),
        flow("in_port=5,actions=6,resubmit(5,3),LOCAL,9").view()
    );
}

#[test]
fn names_keep_their_places_when_an_option_loses_its_mask() {
    let mut named = flow("tun_metadata0=5/0xffffffff,actions=output:a");
    named.fit_to_tlv_lengths(|_| Some(8));
    assert_eq!(named, flow("tun_metadata0=5/0xffffffff,actions=output:a"));
    named.fit_to_tlv_lengths(|_| Some(4));
    assert_eq!(named, flow("tun_metadata0=5,actions=output:a"));
}

#[test]
fn a_million_flows_stay_small() {
    assert!(size_of::<Flow>() <= 56);
}
