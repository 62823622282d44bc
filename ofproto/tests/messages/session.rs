//! Conversations with the real switch.

use ofproto::message::*;
use ofproto::{Cookie, PortNo};
use testkit::openflow::{BRIDGE, Connection, body, parse as flow, switch};

/// The xid and code of each error among `frames`.
fn errors(frames: &[Frame]) -> Vec<(u32, ErrorCode)> {
    let error = |frame: &Frame| match frame.message().unwrap() {
        Message::Error(error) => Some((frame.xid(), error.code())),
        _ => None,
    };
    frames.iter().filter_map(error).collect()
}

#[test]
fn the_handshake_gives_the_identity_and_ports() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);

    let echo = connection.ask(Message::EchoRequest(b"abc"));
    assert_eq!(echo[0].message(), Ok(Message::EchoReply(b"abc")));

    let features = connection.ask(Message::FeaturesRequest);
    let Ok(Message::FeaturesReply(features)) = features[0].message() else {
        panic!("{features:?}");
    };
    let shown = sandbox.ofctl(["show", BRIDGE]).unwrap();
    assert!(shown.contains(&format!("dpid:{:016x}", features.datapath_id())));

    let parts = connection.ask(RequestBody::Ports);
    let ReplyBody::Ports(ports) = body(&parts[0]) else {
        panic!("{parts:?}");
    };
    assert_eq!(ports.iter().count(), 4);
    for port in ports {
        let line = format!(
            "{}({}): addr:{}",
            port.number(),
            port.name(),
            port.address()
        );
        assert!(shown.contains(&line), "{line} in {shown}");
    }
}

#[test]
fn a_switch_without_1_3_says_so() {
    let sandbox = switch();
    let only_1_0 = ["set", "bridge", BRIDGE, "protocols=OpenFlow10"];
    sandbox.vsctl(only_1_0).unwrap();
    let mut connection = Connection::raw(&sandbox);
    let hello = connection.receive();
    assert!(matches!(hello.message(), Ok(Message::Hello(it)) if !it.supports_1_3()));

    connection.send(Message::Hello(Hello::default()));
    let refusal = connection.receive();
    let Ok(Message::Error(error)) = refusal.message() else {
        panic!("{refusal:?}");
    };
    assert!(error.to_string().starts_with("OFPHFC_INCOMPATIBLE: "));
}

#[test]
fn port_status_comes_after_set_config() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let config = SwitchConfig::new(0, 128);
    connection.tell(Message::SetConfig(config)).unwrap();
    let read_back = connection.ask(Message::GetConfigRequest);
    assert_eq!(read_back[0].message(), Ok(Message::GetConfigReply(config)));

    sandbox.add_port(BRIDGE, "p9", 9).unwrap();
    let news = connection.receive();
    let Ok(Message::PortStatus(status)) = news.message() else {
        panic!("{news:?}");
    };
    assert_eq!(status.reason(), PortReason::Added);
    assert_eq!(status.port().number(), PortNo::new(9));
}

#[test]
fn a_bundle_takes_effect_at_commit_only() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    connection.bundle_step(BundleStep::Open, BundleStep::Opened);
    connection.bundle_add(&flow("priority=5,in_port=1,actions=output:2"));
    connection.bundle_step(BundleStep::Close, BundleStep::Closed);
    assert!(sandbox.dump_flows(BRIDGE).unwrap().is_empty());

    connection.bundle_step(BundleStep::Commit, BundleStep::Committed);
    let dumped = sandbox.dump_flows(BRIDGE).unwrap();
    assert_eq!(dumped, ["priority=5,in_port=1 actions=output:2"]);
}

#[test]
fn refusals_name_the_member_at_add_and_at_commit() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let good = flow("in_port=1,actions=drop");

    connection.bundle_step(BundleStep::Open, BundleStep::Opened);
    connection.bundle_add(&good);
    let culprit = connection.bundle_add(&flow("tun_metadata0=1,actions=drop"));
    let expected = [(culprit, ErrorCode::NXFMFC_INVALID_TLV_FIELD)];
    assert_eq!(errors(&connection.drain()), expected);
    connection.bundle_step(BundleStep::Discard, BundleStep::Discarded);

    connection.bundle_step(BundleStep::Open, BundleStep::Opened);
    connection.bundle_add(&good);
    let culprit = connection.bundle_add(&flow("actions=group:1"));
    let commit = BundleControl::new(1, BundleStep::Commit);
    let commit = connection.send(Message::BundleControl(commit));
    let expected = [
        (culprit, ErrorCode::OFPBAC_BAD_OUT_GROUP),
        (commit, ErrorCode::OFPBFC_MSG_FAILED),
    ];
    assert_eq!(errors(&connection.drain()), expected);
    assert!(sandbox.dump_flows(BRIDGE).unwrap().is_empty());
}

#[test]
fn deletes_spare_a_flow_with_another_cookie() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let flows = "cookie=1,in_port=1,actions=drop
        cookie=1,in_port=2,actions=drop
        cookie=2,in_port=3,actions=drop";
    let add_flows = ["add-flows", BRIDGE, "-"];
    sandbox.ofctl_with_input(add_flows, flows).unwrap();
    let mut remaining_after = |delete: FlowMod<'_>| {
        connection.tell(Message::FlowMod(delete)).unwrap();
        sandbox.dump_flows(BRIDGE).unwrap().len()
    };

    let theirs = flow("cookie=1,in_port=3,actions=output:1");
    assert_eq!(remaining_after(FlowMod::delete_strict(theirs.view())), 3);
    let ours = flow("cookie=1,in_port=1,actions=output:2");
    assert_eq!(remaining_after(FlowMod::delete_strict(ours.view())), 2);
    let all_ours = flow("cookie=1,actions=drop");
    assert_eq!(remaining_after(FlowMod::delete_strict(all_ours.view())), 2);
    assert_eq!(remaining_after(FlowMod::delete(all_ours.view())), 1);
}

#[test]
fn a_long_dump_comes_in_parts_and_equals_what_ofctl_added() {
    let sandbox = switch();
    let line = |n| {
        format!(
            "table=1,cookie={},priority={n},ip,actions=output:1\n",
            n % 2
        )
    };
    let text: String = (0..2000).map(line).collect();
    let add_flows = ["add-flows", BRIDGE, "-"];
    sandbox.ofctl_with_input(add_flows, &text).unwrap();
    let mut connection = Connection::open(&sandbox);

    let parts = connection.ask(RequestBody::Flows(FlowFilter::default()));
    let has_more =
        |part: &Frame| matches!(part.message(), Ok(Message::MultipartReply(it)) if it.more());
    let more: Vec<_> = parts.iter().map(has_more).collect();
    assert_eq!(more, [true, true, false]);

    let mut dumped = connection.flows(FlowFilter::default());
    dumped.sort_by_key(|flow| flow.view().priority());
    assert_eq!(dumped, ofproto::parse_flows(&text).unwrap());

    let odd = FlowFilter::default().with_cookie(Cookie::new(1), 1);
    assert_eq!(connection.flows(odd).len(), 1000);
    assert!(connection.flows(odd.with_table(0)).is_empty());
    let totals = connection.ask(RequestBody::Aggregate(odd));
    let expected = ReplyBody::Aggregate(AggregateStats::new(0, 0, 1000));
    assert_eq!(body(&totals[0]), expected);
}

#[test]
fn a_monitor_reports_each_change_until_cancelled() {
    let sandbox = switch();
    let (before, after) = (
        "table=2,cookie=7,in_port=1,actions=2",
        "table=2,in_port=1,actions=3",
    );
    sandbox.ofctl(["add-flow", BRIDGE, before]).unwrap();
    let mut connection = Connection::open(&sandbox);
    let assert_update = |frame: Frame, xid, update: FlowUpdate<'_>| {
        let expected = [update];
        let expected = ReplyBody::Monitor(Entries::new(&expected));
        assert_eq!((frame.xid(), body(&frame)), (xid, expected));
    };

    let monitor = [MonitorRequest::new(1, !MonitorFlags::OWN)];
    let xid = connection.send(RequestBody::Monitor(Entries::new(&monitor)));
    let first = flow(before);
    assert_update(connection.receive(), xid, FlowUpdate::Added(first.view()));

    sandbox.ofctl(["mod-flows", BRIDGE, after]).unwrap();
    let second = flow(&format!("cookie=7,{after}"));
    assert_update(connection.receive(), 0, FlowUpdate::Modified(second.view()));

    sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
    let deleted = FlowUpdate::Deleted(second.view(), RemovalReason::Delete);
    assert_update(connection.receive(), 0, deleted);

    let xid = connection.send(Message::FlowMod(FlowMod::add(first.view())));
    assert_update(connection.receive(), 0, FlowUpdate::Abbreviated(xid));

    connection.tell(Message::MonitorCancel(1)).unwrap();
    sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
    let again = connection.tell(Message::MonitorCancel(1));
    assert_eq!(again, Err(ErrorCode::OFPMOFC_UNKNOWN_MONITOR));
}
