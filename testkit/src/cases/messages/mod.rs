//! A message of every type, with its bytes as the specification lays them out.

mod controller;
mod statistics;
mod versions;

use std::time::Duration;

use ofproto::message::*;
use ofproto::{Cookie, Flow, Group, Meter, PortNo, TlvMapping};

pub use versions::for_each_version_case;

pub fn hex(text: &str) -> Vec<u8> {
    let digits: String = text.split_whitespace().collect();
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Calls `check` with each message, its bytes, and a part of what `ovs-ofctl` prints for it.
pub fn for_each_case(mut check: impl FnMut(Message<'_>, Vec<u8>, &str)) {
    let mut case = |message: Message<'_>, bytes: &str, printed: &str| {
        check(message, hex(bytes), printed);
    };
    connection_cases(&mut case);
    flow_cases(&mut case);
    resource_cases(&mut case);
    controller::cases(&mut case);
    statistics::cases(&mut case);
}

fn connection_cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let hello = Message::Hello(Hello::default());
    case(hello, "04000010 00000007 00010008 00000010", "bitmap: 0x04");
    case(
        Message::Error(ErrorMessage::new(ErrorCode::OFPBMC_BAD_PREREQ, &[4, 14])),
        "0401000e 00000007 00040009 040e",
        "OFPBMC_BAD_PREREQ",
    );
    case(
        Message::Error(ErrorMessage::new(ErrorCode::OFPBFC_TIMEOUT, &[])),
        "04010010 00000007 ffff090a 4f4e4600",
        "OFPBFC_TIMEOUT",
    );
    let (ping, pong) = (Message::EchoRequest(b"hi"), Message::EchoReply(b""));
    case(ping, "0402000a 00000007 6869", "ECHO_REQUEST");
    case(pong, "04030008 00000007", "ECHO_REPLY");
    case(
        Message::FeaturesRequest,
        "04050008 00000007",
        "FEATURES_REQ",
    );
    case(
        Message::FeaturesReply(Features::new(0xabc, 254, 1)),
        "04060020 00000007 0000000000000abc 00000000 fe000000 00000001 00000000",
        "dpid:0000000000000abc\nn_tables:254, n_buffers:0\ncapabilities: FLOW_STATS",
    );
    case(Message::GetConfigRequest, "04070008 00000007", "CONFIG_REQ");
    case(
        Message::GetConfigReply(SwitchConfig::new(1, 0)),
        "0408000c 00000007 00010000",
        "frags=drop miss_send_len=0",
    );
    case(
        Message::SetConfig(SwitchConfig::new(0, 128)),
        "0409000c 00000007 00000080",
        "frags=normal miss_send_len=128",
    );
    case(Message::BarrierRequest, "04140008 00000007", "BARRIER_REQ");
    case(Message::BarrierReply, "04150008 00000007", "BARRIER_REPLY");
    case(
        Message::GetAsyncRequest,
        "041a0008 00000007",
        "OFPT_GET_ASYNC_REQUEST",
    );

    let address = [2, 0, 0, 0, 0, 9].into();
    let port = PortDescription::new(PortNo::new(9), address, "p9", PortState::LIVE);
    let port_bytes = "00000009 00000000 020000000009 0000 70390000000000000000000000000000
        00000000 00000004 00000000 00000000 00000000 00000000 00000000 00000000";
    case(
        Message::PortStatus(PortStatus::new(PortReason::Deleted, port)),
        &format!("040c0050 00000007 01000000 00000000 {port_bytes}"),
        "DEL: 9(p9): addr:02:00:00:00:00:09",
    );
    case(
        RequestBody::Ports.into(),
        "04120010 00000007 000d0000 00000000",
        "OFPST_PORT_DESC request",
    );
    case(
        reply(ReplyBody::Ports(Entries::new(&[port]))),
        &format!("04130050 00000007 000d0000 00000000 {port_bytes}"),
        "state:      LIVE",
    );
    case(
        RequestBody::Description.into(),
        "04120010 00000007 00000000 00000000",
        "OFPST_DESC request",
    );
}

fn reply(body: ReplyBody<'_>) -> Message<'_> {
    Message::MultipartReply(MultipartReply::new(body, false))
}

fn flow_cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let text = "table=3,cookie=0xab,priority=9,idle_timeout=5,hard_timeout=6,in_port=1,actions=2";
    let flow: Flow = text.parse().unwrap();
    let flow = flow.view();
    let matching = "0001000c 80000004 00000001 00000000";
    let instructions = "00040018 00000000 00000010 00000002 0000 000000000000";

    let add = Message::FlowMod(FlowMod::add(flow));
    let add_bytes = format!(
        "040e0058 00000007 00000000000000ab 0000000000000000 0300 0005 0006 0009
         ffffffff ffffffff ffffffff 0000 0000 {matching} {instructions}"
    );
    let printed = "ADD table:3 priority=9,in_port=1 cookie:0xab idle:5 hard:6 actions=output:2";
    case(add, &add_bytes, printed);
    case(
        Message::BundleAdd(BundleAdd::new(5, &add)),
        &format!("04040070 00000007 4f4e4600 000008fd 00000005 0000 0003 {add_bytes}"),
        printed,
    );
    case(
        Message::BundleControl(BundleControl::new(5, BundleStep::Commit)),
        "04040018 00000007 4f4e4600 000008fc 00000005 0004 0003",
        "bundle_id=0x5 type=COMMIT_REQUEST flags=atomic ordered",
    );
    case(
        Message::FlowMod(FlowMod::delete_strict(flow)),
        &format!(
            "040e0040 00000007 00000000000000ab ffffffffffffffff 0304 0000 0000 0009
             ffffffff ffffffff ffffffff 0000 0000 {matching}"
        ),
        "DEL_STRICT table:3 priority=9,in_port=1 cookie:0xab/0xffffffffffffffff",
    );

    let filter = FlowFilter::default()
        .with_table(3)
        .with_cookie(Cookie::new(0xab), 0xff)
        .with_out_port(PortNo::new(2))
        .with_matching(flow.matching());
    case(
        RequestBody::Flows(filter).into(),
        &format!(
            "04120040 00000007 00010000 00000000 03000000 00000002 ffffffff 00000000
             00000000000000ab 00000000000000ff {matching}"
        ),
        "table=3 out_port=2 in_port=1",
    );
    let stats = [FlowStats::new(
        flow,
        Duration::from_millis(1500).into(),
        10,
        640,
    )];
    let more = MultipartReply::new(ReplyBody::Flows(Entries::new(&stats)), true);
    case(
        Message::MultipartReply(more),
        &format!(
            "04130068 00000007 00010001 00000000 0058 0300 00000001 1dcd6500 0009 0005 0006 0000
             00000000 00000000000000ab 000000000000000a 0000000000000280 {matching} {instructions}"
        ),
        "[more]\n cookie=0xab, duration=1.500s, table=3, n_packets=10, n_bytes=640, idle_timeout=5",
    );
    case(
        reply(ReplyBody::Aggregate(AggregateStats::new(1, 2, 3))),
        "04130028 00000007 00020000 00000000 0000000000000001 0000000000000002 00000003 00000000",
        "packet_count=1 byte_count=2 flow_count=3",
    );

    let monitor = MonitorRequest::new(4, MonitorFlags::ADD | MonitorFlags::OWN)
        .with_table(3)
        .with_matching(flow.matching());
    case(
        RequestBody::Monitor(Entries::new(&[monitor])).into(),
        &format!(
            "04120038 00000007 ffff0000 00000000 4f4e4600 0000074e
             00000004 0022 000c ffffffff 03000000 {matching}"
        ),
        "id=4 flags=add,",
    );
    let updates = [
        FlowUpdate::Deleted(flow, RemovalReason::HardTimeout),
        FlowUpdate::Abbreviated(0x99),
    ];
    case(
        reply(ReplyBody::Monitor(Entries::new(&updates))),
        &format!(
            "04130060 00000007 ffff0000 00000000 4f4e4600 0000074e
             0040 0001 0001 0009 0005 0006 000c 0300 00000000000000ab {matching} {instructions}
             0008 0003 00000099"
        ),
        "event=DELETED reason=hard table=3 idle_timeout=5 hard_timeout=6 cookie=0xab",
    );
    case(
        Message::MonitorCancel(4),
        "04040014 00000007 4f4e4600 0000074e 00000004",
        "id=4",
    );
    let (paused, resumed) = (Message::MonitorPaused, Message::MonitorResumed);
    case(paused, "04040010 00000007 4f4e4600 0000074f", "PAUSED");
    case(resumed, "04040010 00000007 4f4e4600 00000750", "RESUMED");
}

fn resource_cases(case: &mut impl FnMut(Message<'_>, &str, &str)) {
    let text = "group_id=8,type=select,bucket=weight:3,watch_port:1,actions=output:2";
    let group: Group = text.parse().unwrap();
    let group_bytes =
        "0100 00000008 0020 0003 00000001 ffffffff 00000000 00000010 00000002 0000 000000000000";
    case(
        Message::GroupMod(GroupMod::add_or_modify(&group)),
        &format!("040f0030 00000007 8000 {group_bytes}"),
        text,
    );
    case(
        Message::GroupMod(GroupMod::delete(8)),
        "040f0010 00000007 0002 0000 00000008",
        "DEL group_id=8",
    );
    case(
        reply(ReplyBody::Groups(Entries::new(&[group.view()]))),
        &format!("04130038 00000007 00070000 00000000 0028 {group_bytes}"),
        text,
    );

    let text = "meter=2,pktps,burst,bands=type=dscp_remark,rate=100,burst_size=10,prec_level=1";
    let meter: Meter = text.parse().unwrap();
    let meter_bytes = "0006 00000002 0002 0010 00000064 0000000a 01000000";
    let printed =
        "meter=2 pktps burst bands=\ntype=dscp_remark rate=100 burst_size=10 prec_level=1";
    case(
        Message::MeterMod(MeterMod::modify(&meter)),
        &format!("041d0020 00000007 0001 {meter_bytes}"),
        printed,
    );
    case(
        RequestBody::Meters(2).into(),
        "04120018 00000007 000a0000 00000000 00000002 00000000",
        "meter=2",
    );
    case(
        reply(ReplyBody::Meters(Entries::new(&[meter.view()]))),
        &format!("04130028 00000007 000a0000 00000000 0018 {meter_bytes}"),
        printed,
    );

    let mappings = [TlvMapping::new(0x102, 0x80, 4, 5)];
    case(
        Message::TlvTableMod(TlvTableMod::delete(&mappings)),
        "04040020 00000007 00002320 00000018 0001 000000000000 0102 80 04 0005 0000",
        "0x102  0x80       4  tun_metadata5",
    );
    case(
        Message::TlvTableRequest,
        "04040010 00000007 00002320 00000019",
        "NXT_TLV_TABLE_REQUEST",
    );
    case(
        Message::TlvTableReply(TlvTable::new(256, 64, Entries::new(&mappings))),
        "04040028 00000007 00002320 0000001a 00000100 0040 00000000000000000000
         0102 80 04 0005 0000",
        "max option space=256 max fields=64",
    );
}
