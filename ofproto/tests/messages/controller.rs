//! A controller's conversations with the real switch. Every message received is also checked to
//! encode back to the same bytes.

use std::net::Ipv4Addr;

use ofproto::message::*;
use ofproto::{Actions, Group, PortNo, field};
use ovs_sandbox::{Sandbox, wait_until};
use testkit::cases::messages::hex;
use testkit::openflow::{BRIDGE, Connection, body, encoded, switch};

const PORT: PortNo = PortNo::new(1);
const PACKET: &str = "02000000000202000000000188b50102";

/// Takes apart a value that must fit a pattern.
macro_rules! expect {
    ($pattern:pat = $value:expr) => {
        let value = $value;
        let $pattern = value else {
            panic!("unexpected {value:?}")
        };
    };
}

fn add_flow(sandbox: &Sandbox, flow: &str) {
    sandbox.ofctl(["add-flow", BRIDGE, flow]).unwrap();
}

fn listening(sandbox: &Sandbox) -> Connection {
    let mut connection = Connection::open(sandbox);
    let events = AsyncConfig::new([7, 0], [0; 2], [15, 0]);
    connection.tell(Message::SetAsync(events)).unwrap();
    connection
}

fn inject(connection: &mut Connection, actions: &str, packet: &str) {
    let (actions, packet) = (actions.parse::<Actions>().unwrap(), hex(packet));
    connection.send(Message::PacketOut(PacketOut::new(
        PORT,
        actions.view(),
        &packet,
    )));
}

#[test]
fn a_packet_goes_out_and_comes_in_and_its_flow_is_removed() {
    let sandbox = switch();
    add_flow(
        &sandbox,
        "cookie=5,priority=9,send_flow_rem,in_port=1,actions=controller",
    );
    let mut connection = listening(&sandbox);
    inject(&mut connection, "output:TABLE", PACKET);
    let frame = connection.receive();
    expect!(Ok(Message::PacketIn(packet)) = frame.message());
    assert_eq!((packet.packet(), packet.cookie().get()), (&*hex(PACKET), 5));
    assert_eq!(packet.metadata().to_string(), "in_port=1");

    sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
    let frame = connection.receive();
    expect!(Ok(Message::FlowRemoved(flow)) = frame.message());
    assert_eq!(
        (flow.reason(), flow.priority(), flow.packets()),
        (RemovalReason::Delete, 9, 1)
    );
}

#[test]
fn a_paused_packet_resumes() {
    let sandbox = switch();
    add_flow(
        &sandbox,
        "in_port=1,actions=controller(id=7,userdata=01.02,pause),set_field:9->reg0,controller(id=7,userdata=03)",
    );
    let mut connection = listening(&sandbox);
    connection
        .tell(Message::SetPacketInFormat(PacketInFormat::PacketIn2))
        .unwrap();
    connection.tell(Message::SetControllerId(7)).unwrap();
    sandbox
        .appctl(["netdev-dummy/receive", "p1", PACKET])
        .unwrap();

    let frame = connection.receive();
    expect!(Ok(Message::PacketIn2(paused)) = frame.message());
    assert_eq!(paused.userdata(), Some(&[1, 2][..]));
    assert!(paused.continuation().is_some());
    assert!(connection.drain().is_empty());

    connection.send(Message::Resume(paused));
    let frame = connection.receive();
    expect!(Ok(Message::PacketIn2(resumed)) = frame.message());
    assert_eq!(
        (resumed.userdata(), resumed.continuation()),
        (Some(&[3][..]), None)
    );
    assert_eq!(resumed.packet(), Some(&*hex(PACKET)));
    assert_eq!(
        resumed
            .metadata()
            .unwrap()
            .get(field::REG0)
            .unwrap()
            .value(),
        [0, 0, 0, 9]
    );
}

#[test]
fn a_new_primary_demotes_the_old() {
    let sandbox = switch();
    let [mut old, mut new] = [(); 2].map(|()| listening(&sandbox));
    let primary = |generation| RoleRequest::new(Role::Primary, generation);
    for (connection, role) in [(&mut old, primary(1)), (&mut new, primary(2))] {
        let replies = connection.ask(Message::RoleRequest(role));
        assert_eq!(replies[0].message(), Ok(Message::RoleReply(role)));
    }
    let demoted = RoleStatus::new(Role::Secondary, RoleReason::PrimaryRequest, 2);
    assert_eq!(old.receive().message(), Ok(Message::RoleStatus(demoted)));
    assert_eq!(
        old.tell(Message::RoleRequest(primary(1))),
        Err(ErrorCode::OFPRRFC_STALE)
    );
}

#[test]
fn the_choice_of_events_reads_back() {
    let sandbox = switch();
    let mut connection = listening(&sandbox);
    let ports = [
        AsyncProperty::PortStatus(1),
        AsyncProperty::SecondaryPortStatus(2),
    ];
    connection
        .tell(Message::SetAsync2(Entries::new(&ports)))
        .unwrap();
    let replies = connection.ask(Message::GetAsyncRequest);
    expect!(Ok(Message::GetAsyncReply(events)) = replies[0].message());
    assert_eq!((events.packet_in(), events.port_status()), ([7, 0], [1, 2]));
}

#[test]
fn ports_and_tables_are_configured() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let parts = connection.ask(RequestBody::Ports);
    expect!(ReplyBody::Ports(ports) = body(&parts[0]));
    let address = ports
        .iter()
        .find(|it| it.number() == PORT)
        .unwrap()
        .address();
    let change = PortMod::new(PORT, address, PortConfig::NO_FWD, PortConfig::NO_FWD);
    connection.tell(Message::PortMod(change)).unwrap();
    assert!(sandbox.ofctl(["show", BRIDGE]).unwrap().contains("NO_FWD"));

    let mut table_mod = |table| connection.tell(Message::TableMod(TableMod::new(table, 0)));
    assert_eq!(table_mod(3), Ok(()));
    assert!(table_mod(254).is_err());
}

#[test]
fn every_statistic_is_read() {
    let sandbox = switch();
    sandbox
        .ofctl(["add-group", BRIDGE, "group_id=4,type=all,bucket=output:2"])
        .unwrap();
    sandbox
        .ofctl(["add-meter", BRIDGE, "meter=5,kbps,band=type=drop,rate=9"])
        .unwrap();
    add_flow(&sandbox, "table=2,actions=meter:5,group:4");
    let mut connection = Connection::open(&sandbox);
    inject(&mut connection, "output:2", PACKET);
    let every_queue = QueueFilter::new(PortNo::ANY, ALL_QUEUES);
    for (request, expected) in [
        (
            RequestBody::Description.into(),
            "Hardware: \"Open vSwitch\"",
        ),
        (RequestBody::TableStats.into(), "table 2: active=1,"),
        (
            RequestBody::PortStats(PortNo::new(2)).into(),
            "port 2: rx_packets=0 tx_packets=1 rx_bytes=0 tx_bytes=16",
        ),
        (
            RequestBody::QueueStats(every_queue).into(),
            "port 1 queue 0: bytes=",
        ),
        (
            RequestBody::GroupStats(ALL_GROUPS).into(),
            "group_id=4,ref_count=1,",
        ),
        (RequestBody::GroupFeatures.into(), "types=0xf "),
        (
            RequestBody::MeterStats(ALL_METERS).into(),
            "meter=5,flow_count=1,",
        ),
        (RequestBody::MeterFeatures.into(), "band_types=0x2 "),
        (Message::QueueConfigRequest(PORT), "queue 0: port=1"),
    ] {
        let printed = connection.ask(request)[0].message().unwrap().to_string();
        assert!(printed.contains(expected), "{expected} in {printed}");
    }

    let mut tables = 0;
    for part in connection.ask(RequestBody::TableFeatures(Entries::default())) {
        expect!(ReplyBody::TableFeatures(features) = body(&part));
        for table in features {
            assert_eq!(table.table(), tables);
            assert!(
                !table
                    .properties()
                    .iter()
                    .any(|it| matches!(it, TableProperty::Other(..)))
            );
            assert!(
                tables > 0 || table.to_string().contains("eth_dst/mask"),
                "{table}"
            );
            tables += 1;
        }
    }
    assert_eq!(tables, 254);
}

#[test]
fn tracked_connections_are_flushed_by_tuple_and_by_zone() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    add_flow(&sandbox, "udp,actions=ct(commit,zone=5)");
    for port in [1, 2] {
        let packet = format!(
            "eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),\
             ipv4(src=10.0.0.1,dst=10.0.0.2,proto=17,tos=0,ttl=9,frag=no),udp(src=9,dst={port})"
        );
        sandbox
            .appctl(["netdev-dummy/receive", "p1", &packet])
            .unwrap();
    }
    let tracked = || sandbox.appctl(["dpctl/dump-conntrack"]).unwrap();
    wait_until("two connections", || tracked().lines().count() == 2).unwrap();

    let tuple = [
        TupleField::Source(Ipv4Addr::new(10, 0, 0, 1).to_ipv6_mapped()),
        TupleField::DestinationPort(1),
    ];
    let filters = [
        FlushFilter::Original(Entries::new(&tuple)),
        FlushFilter::Zone(5),
    ];
    let flush = ConntrackFlush::new(17, Entries::new(&filters));
    connection.tell(Message::ConntrackFlush(flush)).unwrap();
    connection.tell(Message::ConntrackFlushZone(6)).unwrap();
    assert_eq!(tracked().lines().count(), 1);
    assert!(tracked().contains("dport=2"));
    connection.tell(Message::ConntrackFlushZone(5)).unwrap();
    assert_eq!(tracked(), "");
}

#[test]
fn a_monitor_that_is_not_read_pauses_and_resumes() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let monitor = [MonitorRequest::new(
        1,
        MonitorFlags::ADD | MonitorFlags::ACTIONS,
    )];
    connection.ask(RequestBody::Monitor(Entries::new(&monitor)));
    let note = "00".repeat(1000);
    let flows: String = (0..2000)
        .map(|n| format!("reg0={n},actions=note:{note}\n"))
        .collect();
    sandbox
        .ofctl_with_input(["add-flows", BRIDGE, "-"], &flows)
        .unwrap();

    let (mut pauses, mut added) = (0, 0);
    loop {
        let frame = connection.receive();
        match (frame.message().unwrap(), pauses) {
            (Message::MonitorPaused, _) => pauses += 1,
            (Message::MonitorResumed, 1) => break,
            _ => {
                expect!(ReplyBody::Monitor(updates) = body(&frame));
                added += updates.iter().count();
            }
        }
    }
    assert_eq!(added, 2000);
}

#[test]
fn groups_take_add_or_modify_but_no_single_bucket_or_selection_method() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let group = |port| {
        format!("group_id=1,type=select,bucket=output:{port}")
            .parse::<Group>()
            .unwrap()
    };
    for group in [group(1), group(2)] {
        connection
            .tell(Message::GroupMod(GroupMod::add_or_modify(&group)))
            .unwrap();
        assert_eq!(connection.groups(), [group]);
    }

    let modify = encoded(&Message::GroupMod(GroupMod::modify(&group(3))), 0);
    let mut send = |body: &[u8]| connection.tell(Message::Opaque(Opaque::new(VERSION, 15, body)));
    // OpenFlow 1.3 has no bucket ids, so an inserted bucket clashes with the one that is there.
    let insert_bucket = [&[0, 3], &modify[10..]].concat();
    assert_eq!(
        send(&insert_bucket),
        Err(ErrorCode::NXBRC_UNENCODABLE_ERROR)
    );
    // OpenFlow 1.5's property for `selection_method=hash`, which 1.3 reads as a bucket.
    let method =
        "ffff0028 0000154d 00000001 00000000 68617368 00000000 00000000 00000000 00000000 00000000";
    assert_eq!(
        send(&[&modify[8..], &hex(method)].concat()),
        Err(ErrorCode::OFPGMFC_BAD_BUCKET)
    );
    assert_eq!(connection.groups(), [group(2)]);

    // With no id to name, remove-bucket can only empty the group, as a modify does.
    let remove_bucket = Opaque::new(VERSION, 15, &[0, 5, 1, 0, 0, 0, 0, 1]);
    connection.tell(Message::Opaque(remove_bucket)).unwrap();
    assert_eq!(
        connection.groups(),
        ["group_id=1,type=select".parse().unwrap()]
    );
}
