//! Whole exchanges with the switch in each version.

use ofproto::Version::{self, V1_0, V1_3, V1_5};
use ofproto::message::*;
use ofproto::{Actions, Flow, FlowFlags, Group, Match, Meter, PortNo};
use testkit::openflow::{BRIDGE, Connection, Switch, body, linked};

use crate::MODERN;
use crate::flows::is_same;

fn add(flow: &Flow) -> Message<'_> {
    Message::FlowMod(FlowMod::add(flow.view()))
}

#[test]
fn every_request_gets_a_reply_that_decodes() {
    let switch = Switch::start();
    switch.load(["reg0=1,actions=meter:1,load:1->reg1[0..3],group:1"]);
    let queue = "-- set port p1 qos=@qos -- --id=@qos create qos type=linux-htb";
    switch.sandbox.vsctl(queue.split(' ')).unwrap();
    let any_queue = QueueFilter::new(PortNo::ANY, ALL_QUEUES);
    for version in MODERN {
        let mut connection = Connection::open_in(&switch.sandbox, version);
        let parts = [
            (RequestBody::Description, "Open vSwitch"),
            (RequestBody::Flows(FlowFilter::default()), "n_packets=0"),
            (
                RequestBody::Aggregate(FlowFilter::default()),
                "flow_count=1",
            ),
            (RequestBody::TableStats, "table 0: active=1"),
            (RequestBody::PortStats(PortNo::new(2)), "2"),
            (RequestBody::QueueStats(any_queue), ""),
            (RequestBody::GroupStats(ALL_GROUPS), "group_id=1"),
            (RequestBody::Groups, "group_id=1,type=all"),
            (RequestBody::GroupFeatures, ""),
            (RequestBody::MeterStats(1), "1"),
            (RequestBody::Meters(ALL_METERS), "rate=9"),
            (RequestBody::MeterFeatures, ""),
            (RequestBody::TableFeatures(Entries::default()), "table 0"),
            (RequestBody::Ports, "3(p3)"),
        ];
        let others = [
            (Message::EchoRequest(b"hi"), "6869"),
            (Message::FeaturesRequest, "n_tables:254"),
            (Message::GetConfigRequest, ""),
            (Message::GetAsyncRequest, ""),
            (Message::QueueConfigRequest(PortNo::new(1)), ""),
            (
                Message::RoleRequest(RoleRequest::new(Role::Primary, 9)),
                "primary",
            ),
            (Message::TlvTableRequest, "tun_metadata1"),
        ];
        let parts = parts.map(|(request, expected)| (request.into(), expected));
        for (request, expected) in parts.into_iter().chain(others) {
            let replies = connection.ask(request);
            let reply = replies[0].decode().unwrap();
            let is_typed = !["Opaque(", "Experimenter(", "Error("].iter().any(|it| {
                let shown = format!("{reply:?}");
                shown[..shown.len().min(80)].contains(it)
            });
            assert!(
                is_typed && reply.to_string().contains(expected),
                "{version}: {reply}"
            );
        }
    }
    let replies = Connection::open_in(&switch.sandbox, V1_5).ask(RequestBody::Port(PortNo::new(2)));
    let ReplyBody::Ports(ports) = body(&replies[0]) else {
        panic!()
    };
    assert!(ports.iter().map(|it| it.name().into_owned()).eq(["p2"]));
}

#[test]
fn a_bundle_commits_whole_and_names_its_errors() {
    let switch = Switch::start();
    let (good, bad) = (
        linked("actions=load:1->reg0[],1"),
        linked("ip,actions=group:77"),
    );
    let meter: Meter = "meter=2,pktps,band=type=drop,rate=1".parse().unwrap();
    for version in MODERN {
        switch.send(&[]);
        let mut connection = Connection::open_in(&switch.sandbox, version);
        let commit = Message::BundleControl(BundleControl::new(1, BundleStep::Commit));
        assert_eq!(connection.tell(commit), Err(ErrorCode::OFPBFC_BAD_ID));

        connection.bundle_step(BundleStep::Open, BundleStep::Opened);
        connection.bundle_add(&good);
        let xid = connection.bundle_add(&bad);
        let codes: Vec<_> = (connection.ask(commit).iter())
            .map(|it| match it.decode().unwrap() {
                Message::Error(error) => (it.xid() == xid, error.code()),
                other => panic!("{other}"),
            })
            .collect();
        let expected = [
            (true, ErrorCode::OFPBAC_BAD_OUT_GROUP),
            (false, ErrorCode::OFPBFC_MSG_FAILED),
        ];
        assert_eq!((codes, switch.dump()), (expected.into(), vec![]));

        connection.bundle_step(BundleStep::Open, BundleStep::Opened);
        let member = Message::MeterMod(MeterMod::add(&meter));
        let verdict = connection.tell(Message::BundleAdd(BundleAdd::new(1, &member)));
        assert_eq!(verdict, Err(ErrorCode::OFPBFC_MSG_UNSUP));
        connection.bundle_add(&good);
        connection.bundle_step(BundleStep::Commit, BundleStep::Committed);
        assert!(is_same(good.view(), switch.dump()[0].view()));
    }
}

/// The events in some replies, each with its flow if it has one.
fn updates(frames: &[Frame]) -> Vec<(&'static str, Option<Flow>)> {
    let event = |update| match update {
        FlowUpdate::Added(_) => "added",
        FlowUpdate::Modified(_) => "modified",
        FlowUpdate::Deleted(_, RemovalReason::Delete) => "deleted",
        FlowUpdate::Abbreviated(_) => "abbreviated",
        other => panic!("{other}"),
    };
    let mut all = Vec::new();
    for frame in frames {
        match body(frame) {
            ReplyBody::Monitor(some) => {
                all.extend(
                    some.iter()
                        .map(|it| (event(it), it.flow().map(|it| it.to_flow()))),
                );
            }
            ReplyBody::NiciraMonitor(some) => {
                all.extend(some.iter().map(|it| (event(it.head()), it.flow())))
            }
            other => panic!("{other:?}"),
        }
    }
    all
}

#[test]
fn a_monitor_sees_each_change() {
    let switch = Switch::start();
    let line =
        |actions| format!("table=2,cookie=5,idle_timeout=900,priority=7,reg1=3,actions={actions}");
    let (first, second) = (line("load:1->reg0[0..3],1"), line("2"));
    for &version in Version::ALL {
        let expect = |frames: Vec<Frame>, event: &str, line: &str| {
            let [(seen, Some(flow))] = &updates(&frames)[..] else {
                panic!("{version}, {event}: {:?}", updates(&frames));
            };
            let ours = linked(line);
            assert!(
                *seen == event && is_same(ours.view(), flow.view()),
                "{version}: {seen} {flow}"
            );
            assert_eq!((flow.view().table(), flow.view().priority()), (2, 7));
        };
        let start = |connection: &mut Connection, flags| {
            connection.ask(RequestBody::Monitor(Entries::new(&[MonitorRequest::new(
                1, flags,
            )])))
        };
        switch.load([&first]);
        let mut connection = Connection::open_in(&switch.sandbox, version);
        expect(start(&mut connection, MonitorFlags::all()), "added", &first);
        switch.ofctl("mod-flows", "table=2,actions=2");
        expect(connection.drain(), "modified", &second);
        switch.ofctl("del-flows", "");
        expect(connection.drain(), "deleted", &second);
        expect(connection.ask(add(&linked(&first))), "added", &first);

        connection.ask(Message::MonitorCancel(1));
        switch.ofctl("del-flows", "");
        assert_eq!(connection.drain(), []);
        start(&mut connection, MonitorFlags::all() - MonitorFlags::OWN);
        let own = updates(&connection.ask(add(&linked(&first))));
        assert_eq!(own, [("abbreviated", None)], "{version}");
    }
}

#[test]
fn changes_to_groups_and_meters_are_forwarded() {
    let switch = Switch::start();
    let group: Group = "group_id=2,type=select,bucket=load:1->reg0[0..3],1"
        .parse()
        .unwrap();
    for version in MODERN {
        let mut connection = Connection::open_in(&switch.sandbox, version);
        let events = [AsyncProperty::RequestForward(3)];
        connection
            .tell(Message::SetAsync2(Entries::new(&events)))
            .unwrap();
        switch.ofctl("add-group", &group.to_string());
        let insert = "group_id=2,command_bucket_id=last,bucket=bucket_id:9,actions=2";
        switch.ofctl_in(V1_5, &["insert-buckets", BRIDGE, insert]);
        switch.ofctl("del-groups", "group_id=2");
        switch.ofctl("mod-meter", "meter=1,pktps,band=type=drop,rate=5");
        let frames = connection.drain();
        let requests: Vec<_> = (frames.iter())
            .map(|it| match it.decode().unwrap() {
                Message::RequestForward(forward) => forward.message().unwrap(),
                other => panic!("{other}"),
            })
            .collect();
        let [
            Message::GroupMod(added),
            Message::GroupMod(grown),
            Message::GroupMod(deleted),
            Message::MeterMod(meter),
        ] = requests[..]
        else {
            panic!("{version}: {requests:?}");
        };
        assert!(group.same_as_dumped(&added.group().to_group()));
        let expected = if version == V1_5 {
            (GroupCommand::InsertBuckets, 1)
        } else {
            (GroupCommand::Modify, 2)
        };
        assert_eq!(
            (grown.command(), grown.group().buckets().iter().count()),
            expected
        );
        assert_eq!(
            (deleted.command(), meter.meter().id()),
            (GroupCommand::Delete, 1)
        );
    }
}

#[test]
fn packets_and_removals_arrive() {
    let switch = Switch::start();
    let (actions, metadata): (Actions, Match) = (
        "load:1->reg1[],controller".parse().unwrap(),
        "reg0=5".parse().unwrap(),
    );
    let mut flow = linked("table=1,priority=3,reg0=1,actions=drop");
    flow.set_flags(FlowFlags::SEND_FLOW_REM);
    for version in MODERN {
        let mut connection = Connection::open_in(&switch.sandbox, version);
        connection
            .tell(Message::SetConfig(SwitchConfig::new(0, 128)))
            .unwrap();
        let events = AsyncConfig::new(
            [0x3f & if version == V1_3 { 7 } else { !0 }, 0],
            [0, 0],
            [15, 0],
        );
        connection.tell(Message::SetAsync(events)).unwrap();
        let mut packet = PacketOut::new(PortNo::new(1), actions.view(), &[2; 60]);
        if version == V1_5 {
            packet = packet.with_metadata(metadata.view());
        }
        connection.send(Message::PacketOut(packet));
        let shown = connection.receive().decode().unwrap().to_string();
        let expected = if version == V1_5 {
            "0x500000001"
        } else {
            "reg1=0x1"
        };
        assert!(
            shown.starts_with("OFPT_PACKET_IN") && shown.contains(expected),
            "{shown}"
        );

        connection.tell(add(&flow)).unwrap();
        connection.send(Message::FlowMod(FlowMod::delete_strict(flow.view())));
        let frame = connection.receive();
        let Ok(Message::FlowRemoved(removed)) = frame.decode() else {
            panic!("{frame:?}")
        };
        assert_eq!(
            (removed.table(), removed.priority(), removed.packets()),
            (1, 3, 0)
        );
        assert_eq!(
            removed.matching().canonical().view(),
            flow.view().matching()
        );
    }
}

#[test]
fn port_settings_and_table_names_are_read_and_written() {
    let switch = Switch::start();
    let mut old = Connection::open_in(&switch.sandbox, V1_0);
    let port = |connection: &mut Connection| {
        let replies = connection.ask(RequestBody::Ports);
        let ReplyBody::Ports(ports) = body(&replies[0]) else {
            panic!()
        };
        ports.iter().find(|it| it.name() == "p2").unwrap()
    };
    for &version in Version::ALL {
        let mut connection = Connection::open_in(&switch.sandbox, version);
        let bit = if version == V1_0 {
            PortConfig::NO_FLOOD
        } else {
            PortConfig::NO_FWD
        };
        for config in [bit, PortConfig::empty()] {
            let before = port(&mut connection);
            let change = PortMod::new(before.number(), before.address(), config, bit);
            connection.tell(Message::PortMod(change)).unwrap();
            assert_eq!(port(&mut connection).config() & bit, config);
        }
    }

    let named = [TableFeatures::new(3, 1_000_000, Entries::default())
        .with_name(Text::new("Policy").unwrap())
        .with_command(TableFeaturesCommand::Modify)];
    let replies = Connection::open_in(&switch.sandbox, V1_5)
        .ask(RequestBody::TableFeatures(Entries::new(&named)));
    body(&replies[0]);
    let replies = old.ask(RequestBody::TableStats);
    let ReplyBody::TableStats(tables) = body(&replies[0]) else {
        panic!()
    };
    let table = tables.iter().nth(3).unwrap();
    assert_eq!(table.features().unwrap().name(), named[0].name());
}
