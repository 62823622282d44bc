//! Descriptions, counters, features and queues.

use std::time::Duration;

use ofproto::PortNo;
use ofproto::message::*;

const PORT: PortNo = PortNo::new(1);
const AGE: &str = "00000004 00000000";
const TOTAL: &str = "0000000000000005 0000000000000006";

/// The bytes of a multipart message with this header type, multipart type and body.
fn part(kind: u8, part: u16, body: &str) -> String {
    let length = 16 + super::hex(body).len();
    format!("04{kind:02x}{length:04x} 00000007 {part:04x}0000 00000000 {body}")
}

pub fn cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let queue = QueueFilter::new(PORT, 2);
    for (request, kind, body, printed) in [
        (RequestBody::TableStats, 3, "", "OFPST_TABLE request"),
        (
            RequestBody::PortStats(PORT),
            4,
            "00000001 00000000",
            "port_no=1",
        ),
        (
            RequestBody::QueueStats(queue),
            5,
            "00000001 00000002",
            "port=1 queue=2",
        ),
        (
            RequestBody::GroupStats(2),
            6,
            "00000002 00000000",
            "group_id=2",
        ),
        (
            RequestBody::GroupFeatures,
            8,
            "",
            "OFPST_GROUP_FEATURES request",
        ),
        (
            RequestBody::MeterStats(2),
            9,
            "00000002 00000000",
            "meter=2",
        ),
        (
            RequestBody::MeterFeatures,
            11,
            "",
            "OFPST_METER_FEATURES request",
        ),
        (
            RequestBody::TableFeatures(Entries::default()),
            12,
            "",
            "OFPST_TABLE_FEATURES request",
        ),
        (RequestBody::Groups, 7, "", "OFPST_GROUP_DESC request"),
        (
            RequestBody::Aggregate(FlowFilter::default().with_table(3)),
            2,
            "03000000 ffffffff ffffffff 00000000 00000000 00000000 00000000 00000000 00010004 00000000",
            "table=3",
        ),
    ] {
        case(request.into(), &part(18, kind, body), printed);
    }
    replies(&mut |reply, kind, body, printed| case(reply.into(), &part(19, kind, body), printed));

    case(
        Message::QueueConfigRequest(PORT),
        "04160010 00000007 00000001 00000000",
        "port=1",
    );
    let rates = [QueueProperty::MinRate(100), QueueProperty::MaxRate(500)];
    let queues = [Queue::new(PORT, 2, Entries::new(&rates))];
    case(
        Message::QueueConfigReply(QueueConfig::new(PORT, Entries::new(&queues))),
        "04170040 00000007 00000001 00000000 00000002 00000001 00300000 00000000
         00010010 00000000 00640000 00000000 00020010 00000000 01f40000 00000000",
        "queue 2: min_rate:10.0% max_rate:50.0%",
    );
}

fn replies(case: &mut impl FnMut(ReplyBody<'_>, u16, &str, &str)) {
    let padded = |text: &str, size: usize| format!("{text:0<0$}", size * 2);
    let [a, b, c] = ["a", "b", "c"].map(|it| Text::new(it).unwrap());
    let fields = [("61", 256), ("62", 256), ("63", 256), ("64", 32), ("", 256)];
    case(
        ReplyBody::Description(Description::new(a, b, c).with_serial(Text::new("d").unwrap())),
        0,
        &fields.map(|(text, size)| padded(text, size)).concat(),
        "Manufacturer: a\nHardware: b\nSoftware: c\nSerial Num: d",
    );
    case(
        ReplyBody::TableStats(Entries::new(&[TableStats::new(3, 4, 5, 6)])),
        3,
        &format!("03000000 00000004 {TOTAL}"),
        "active=4, lookup=5, matched=6",
    );
    let age = Duration::from_secs(4).into();
    let port = PortStats::new(PORT)
        .with_rx_packets(1)
        .with_tx_packets(2)
        .with_rx_bytes(3)
        .with_tx_bytes(4)
        .with_rx_dropped(5)
        .with_tx_dropped(6)
        .with_rx_errors(7)
        .with_tx_errors(8)
        .with_frame_errors(9)
        .with_overruns(10)
        .with_crc_errors(11)
        .with_collisions(12);
    let counters: String = (1..=12).map(|count| format!("{count:016x}")).collect();
    case(
        ReplyBody::PortStats(Entries::new(&[port.with_age(age)])),
        4,
        &format!("00000001 00000000 {counters} {AGE}"),
        "rx pkts=1, bytes=3, drop=5, errs=7, frame=9, over=10, crc=11\n           tx pkts=2, bytes=4, drop=6, errs=8, coll=12",
    );
    let queue = QueueStats::new(PORT, 2).with_bytes(5).with_packets(6);
    case(
        ReplyBody::QueueStats(Entries::new(&[queue.with_age(age)])),
        5,
        &format!("00000001 00000002 {TOTAL} ffffffffffffffff {AGE}"),
        "port 1 queue 2: bytes=5, pkts=6, errors=?, duration=4s",
    );
    let total = [Counters::new(5, 6)];
    let group = GroupStats::new(2, 3, total[0], Entries::new(&total));
    case(
        ReplyBody::GroupStats(Entries::new(&[group.with_age(age)])),
        6,
        &format!("00380000 00000002 00000003 00000000 {TOTAL} {AGE} {TOTAL}"),
        "group_id=2,duration=4s,ref_count=3,packet_count=5,byte_count=6,bucket0:packet_count=5",
    );
    case(
        ReplyBody::GroupFeatures(GroupFeatures::new(15, 7, [1, 2, 3, 4], [1; 4])),
        8,
        "0000000f 00000007 00000001 00000002 00000003 00000004 00000001 00000001 00000001 00000001",
        "Types:  0xf\n    Capabilities:  0x7",
    );
    let meter = MeterStats::new(2, 3, total[0], Entries::new(&total));
    case(
        ReplyBody::MeterStats(Entries::new(&[meter.with_age(age)])),
        9,
        &format!("00000002 00380000 00000000 00000003 {TOTAL} {AGE} {TOTAL}"),
        "meter:2 flow_count:3 packet_in_count:5 byte_in_count:6 duration:4s",
    );
    case(
        ReplyBody::MeterFeatures(MeterFeatures::new(9, 2, 1, 3).with_max_color(4)),
        11,
        "00000009 00000002 00000001 03040000",
        "max_meter:9 max_bands:3 max_color:4",
    );
    let (goto, in_port) = (
        [FeatureId::new(1)],
        [FieldId::new(&[0x80, 0, 0, 4]).unwrap()],
    );
    let output = [FeatureId::new(0)];
    let properties = [
        TableProperty::Instructions(Entries::new(&goto)),
        TableProperty::NextTables(&[4, 5, 6, 9]),
        TableProperty::WriteActions(Entries::new(&output)),
        TableProperty::ApplyActions(Entries::new(&output)),
        TableProperty::Match(Entries::new(&in_port)),
        TableProperty::Wildcards(Entries::new(&in_port)),
        TableProperty::WriteSetField(Entries::default()),
        TableProperty::ApplySetField(Entries::default()),
    ];
    let table = TableFeatures::new(3, 9, Entries::new(&properties));
    case(
        ReplyBody::TableFeatures(Entries::new(&[table.with_name(Text::new("a").unwrap())])),
        12,
        &format!(
            "00800300 00000000 {} ffffffffffffffff ffffffffffffffff 00000000 00000009
             00000008 00010004 00020008 04050609 00040008 00000004 00060008 00000004
             00080008 80000004 000a0008 80000004 000c0004 00000000 000e0004 00000000",
            padded("61", 32)
        ),
        "next tables: 4-6,9",
    );
}
