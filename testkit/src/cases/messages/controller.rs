//! The messages that only a controller needs.

use std::net::Ipv4Addr;
use std::time::Duration;

use ofproto::message::*;
use ofproto::{Actions, Cookie, Match, PortNo};

use super::hex;

const PACKET: &str = "020000000002 020000000001 88b5";
const IN_PORT_1: &str = "0001000c 80000004 00000001 00000000";

pub fn cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    packet_cases(case);
    setting_cases(case);
}

fn packet_cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let (packet, metadata) = (hex(PACKET), "in_port=1".parse::<Match>().unwrap());
    let packet_in = PacketIn::new(PacketInReason::Action, metadata.view(), 14, &packet);
    case(
        Message::PacketIn(packet_in.with_table(3).with_cookie(Cookie::new(5))),
        &format!("040a0038 00000007 ffffffff 000e0103 0000000000000005 {IN_PORT_1} 0000 {PACKET}"),
        "table_id=3 cookie=0x5 total_len=14 in_port=1 (via action)",
    );
    let actions: Actions = "output:2".parse().unwrap();
    let output = "00000010 00000002 00000000 00000000";
    case(
        Message::PacketOut(PacketOut::new(PortNo::new(1), actions.view(), &packet)),
        &format!("040d0036 00000007 ffffffff 00000001 00100000 00000000 {output} {PACKET}"),
        "in_port=1 actions=output:2 data_len=14",
    );
    let removed = FlowRemoved::new(RemovalReason::HardTimeout, 3, 9, metadata.view())
        .with_cookie(Cookie::new(5))
        .with_age(Duration::from_secs(4).into())
        .with_idle_timeout(6)
        .with_hard_timeout(7)
        .with_packets(1)
        .with_bytes(2);
    case(
        Message::FlowRemoved(removed),
        &format!(
            "040b0040 00000007 0000000000000005 00090103 00000004 00000000 00060007
             0000000000000001 0000000000000002 {IN_PORT_1}"
        ),
        "priority=9,in_port=1 reason=hard table_id=3 cookie:0x5 duration4s idle6 hard7 pkts1 bytes2",
    );

    let properties = [
        PacketProperty::Packet(&packet),
        PacketProperty::TotalLen(60),
        PacketProperty::BufferId(9),
        PacketProperty::Table(3),
        PacketProperty::Cookie(Cookie::new(5)),
        PacketProperty::Reason(PacketInReason::Action),
        PacketProperty::Metadata(metadata.view()),
        PacketProperty::Userdata(&[1, 2]),
        PacketProperty::Continuation(&[]),
    ];
    let paused = PacketIn2::new(Entries::new(&properties));
    let bytes = |subtype| {
        format!(
            "04040078 00000007 00002320 {subtype} 00000012 {PACKET} 000000000000 00010008 0000003c
             00020008 00000009 00030005 03000000 00040010 00000000 0000000000000005
             00050005 01000000 0006000c 80000004 00000001 00000000 00070006 01020000
             00080008 00000000"
        )
    };
    let printed = "table_id=3 cookie=0x5 total_len=60 in_port=1 (via action) data_len=14 buffer=0x00000009\n userdata=01.02";
    case(Message::PacketIn2(paused), &bytes("0000001e"), printed);
    case(Message::Resume(paused), &bytes("0000001c"), printed);

    let original = [
        TupleField::Source(Ipv4Addr::new(10, 0, 0, 1).to_ipv6_mapped()),
        TupleField::DestinationPort(80),
    ];
    let filters = [
        FlushFilter::Original(Entries::new(&original)),
        FlushFilter::Reply(Entries::new(&[TupleField::SourcePort(81)])),
        FlushFilter::Zone(5),
    ];
    case(
        Message::ConntrackFlush(ConntrackFlush::new(6, Entries::new(&filters))),
        "04040058 00000007 00002320 00000020 06000000 00000000 00000028 00000000
         00000014 00000000 00000000 0000ffff 0a000001 00000000 00030008 00500000
         00010010 00000000 00020008 00510000 00020008 00050000",
        "zone=5 'ct_nw_src=10.0.0.1,ct_nw_dst=::,ct_tp_src=0,ct_tp_dst=80,ct_nw_proto=6' 'ct_nw_src=::,ct_nw_dst=::,ct_tp_src=81",
    );
    case(
        Message::ConntrackFlushZone(5),
        "04040018 00000007 00002320 0000001d 00000000 00000005",
        "zone_id=5",
    );
}

fn setting_cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let (down, address) = (PortConfig::PORT_DOWN, [2, 0, 0, 0, 0, 1].into());
    case(
        Message::PortMod(PortMod::new(
            PortNo::new(1),
            address,
            down,
            down | PortConfig::NO_FWD,
        )),
        "04100028 00000007 00000001 00000000 020000000001 0000 00000001 00000021 00000000 00000000",
        "config: PORT_DOWN\n     mask:   PORT_DOWN NO_FWD",
    );
    case(
        Message::TableMod(TableMod::new(3, 0)),
        "04110010 00000007 03000000 00000000",
        "table_id=3",
    );
    let role = RoleRequest::new(Role::Primary, 9);
    let (body, printed) = (
        "00000007 00000002 00000000 0000000000000009",
        "role=primary generation_id=9",
    );
    case(
        Message::RoleRequest(role),
        &format!("04180018 {body}"),
        printed,
    );
    case(
        Message::RoleReply(role),
        &format!("04190018 {body}"),
        printed,
    );
    case(
        Message::RoleStatus(RoleStatus::new(Role::Secondary, RoleReason::Config, 9)),
        "04040020 00000007 4f4e4600 00000777 00000003 01000000 0000000000000009",
        "role=secondary generation_id=9 reason=configuration_changed",
    );
    let events = AsyncConfig::new([2, 0], [1, 4], [0, 1]);
    let body = "00000007 00000002 00000000 00000001 00000004 00000000 00000001";
    let printed = "PACKET_IN: action\n     PORT_STATUS: add\n    FLOW_REMOVED: (off)";
    case(
        Message::SetAsync(events),
        &format!("041c0020 {body}"),
        printed,
    );
    case(
        Message::GetAsyncReply(events),
        &format!("041b0020 {body}"),
        printed,
    );
    let masks = [
        AsyncProperty::PacketIn(2),
        AsyncProperty::PortStatus(1),
        AsyncProperty::FlowRemoved(0),
    ];
    case(
        Message::SetAsync2(Entries::new(&masks)),
        "04040028 00000007 00002320 0000001b 00010008 00000002 00030008 00000001 00050008 00000000",
        printed,
    );
    case(
        Message::SetPacketInFormat(PacketInFormat::PacketIn2),
        "04040014 00000007 00002320 00000010 00000002",
        "format=nxt_packet_in2",
    );
    case(
        Message::SetControllerId(5),
        "04040018 00000007 00002320 00000014 00000000 00000005",
        "id=5",
    );
}
