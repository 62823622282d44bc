//! The messages whose bytes in OpenFlow 1.0, 1.4 or 1.5 differ from 1.3's in more than the version.

use std::time::Duration;

use ofproto::Version::{self, V1_0, V1_4, V1_5};
use ofproto::message::*;
use ofproto::{Actions, Cookie, Flow, Group, Match, PortNo};

use super::hex;

const IN_PORT: &str = "0001000c 80000004 00000001 00000000";
const OUTPUT: &str = "00000010 00000002 00000000 00000000";
const ADDRESS: [u8; 6] = [2, 0, 0, 0, 0, 9];
const NAME: &str = "70390000 00000000 00000000 00000000";

/// Takes a version, a message, its type, the bytes after its header, and some of its print.
type Case<'a> = dyn FnMut(Version, Message<'_>, u8, &str, &str) + 'a;

/// Calls `check` with each version, message, its bytes, and a part of what `ovs-ofctl` prints.
pub fn for_each_version_case(mut check: impl FnMut(Version, Message<'_>, Vec<u8>, &str)) {
    let case: &mut Case<'_> = &mut |version, message, kind, body, printed| {
        let (wire, length) = (version.wire(), 8 + hex(body).len());
        let bytes = hex(&format!("{wire:02x}{kind:02x}{length:04x} 00000007 {body}"));
        check(version, message, bytes, printed);
    };
    flows(case);
    groups(case);
    for version in [V1_4, V1_5] {
        from_1_4(version, case);
    }
    nicira(case);
}

fn flow(text: &str) -> Flow {
    let head = "table=3,cookie=0xab,priority=9,idle_timeout=5,hard_timeout=6,in_port=1";
    format!("{head},{text}").parse().unwrap()
}

fn flows(case: &mut Case<'_>) {
    let rich = flow("importance=8,actions=meter:1,load:5->reg0[0..7],move:reg0[]->reg1[]");
    let add = Message::FlowMod(FlowMod::add(rich.view()));
    let head = format!(
        "00000000000000ab 0000000000000000 0300 0005 0006 0009 ffffffff ffffffff ffffffff 0000 0008
         {IN_PORT}"
    );
    let body = format!(
        "{head} 00060008 00000001 00040038 00000000
         ffff0018 00002320 0007 0007 00010004 0000000000000005
         ffff0018 00002320 0006 0020 0000 0000 00010004 00010204"
    );
    case(
        V1_4,
        add,
        14,
        &body,
        "importance:8 actions=meter:1,load:0x5->NXM_NX_REG0[0..7],move:",
    );
    let body = format!(
        "{head} 00040038 00000000 001d0008 00000001 00190010 00010108 00000005 000000ff
         001c0018 0020 0000 0000 0000 00010004 00010204 00000000"
    );
    case(
        V1_5,
        add,
        14,
        &body,
        "importance:8 actions=meter:1,set_field:0x5/0xff->reg0,move:",
    );

    let plain = flow("importance=8,actions=2");
    let stats = [FlowStats::new(
        plain.view(),
        Duration::from_secs(4).into(),
        1,
        2,
    )];
    let dump = ReplyBody::Flows(Entries::new(&stats)).into();
    let printed = "duration=4s, table=3, n_packets=1, n_bytes=2, idle_timeout=5, hard_timeout=6, importance=8";
    let body = format!(
        "00010000 00000000 0058 0300 00000004 00000000 0009 0005 0006 0000 0008 0000
         00000000000000ab 0000000000000001 0000000000000002 {IN_PORT} 00040018 00000000 {OUTPUT}"
    );
    case(V1_4, dump, 19, &body, printed);
    let counts = "80020808 0000000000000001 80020a08 0000000000000002";
    let oxs = format!("00000028 80020008 00000004 00000000 {counts}");
    let body = format!(
        "00010000 00000000 0068 0000 0300 0009 0005 0006 0000 0008 00000000000000ab {IN_PORT} {oxs}
         00040018 00000000 {OUTPUT}"
    );
    case(V1_5, dump, 19, &body, printed);
    let totals = ReplyBody::Aggregate(AggregateStats::new(1, 2, 3)).into();
    let body = format!("00020000 00000000 00000024 {counts} 80020604 00000003 00000000");
    case(
        V1_5,
        totals,
        19,
        &body,
        "packet_count=1 byte_count=2 flow_count=3",
    );
    let removed = FlowRemoved::new(RemovalReason::HardTimeout, 3, 9, plain.view().matching())
        .with_cookie(Cookie::new(0xab))
        .with_age(Duration::from_secs(4).into())
        .with_packets(1)
        .with_bytes(2);
    let body = format!("0301 0009 0000 0000 00000000000000ab {IN_PORT} {oxs}");
    case(
        V1_5,
        Message::FlowRemoved(removed),
        11,
        &body,
        "reason=hard table_id=3",
    );

    let (actions, metadata): (Actions, Match) = ("2".parse().unwrap(), "reg0=5".parse().unwrap());
    let packet = PacketOut::new(PortNo::new(1), actions.view(), &[0; 14]);
    let body = format!(
        "ffffffff 00100000 00010014 80000004 00000001 00010004 00000005 00000000 {OUTPUT}
         000000000000 000000000000 0000"
    );
    let out = Message::PacketOut(packet.with_metadata(metadata.view()));
    case(V1_5, out, 13, &body, "reg0=0x5,in_port=1 actions=output:2");
    let port = RequestBody::Port(PortNo::new(9)).into();
    case(
        V1_5,
        port,
        18,
        "000d0000 00000000 00000009 00000000",
        "port=9",
    );
}

fn groups(case: &mut Case<'_>) {
    let text = "group_id=8,type=select,selection_method=hash,selection_method_param=7,\
                fields(ip_src=255.255.255.0),bucket=bucket_id:4,weight:3,watch_port:1,actions=output:2";
    let group: Group = text.parse().unwrap();
    let bucket = format!("0028 0010 00000004 {OUTPUT} 00000008 00030000 00010008 00000001");
    let selection = "ffff0030 0000154d 00000001 00000000 68617368 00000000 00000000 00000000
                     0000000000000007 80001604 ffffff00";
    let printed = "selection_method=hash,selection_method_param=7,fields=ip_src=255.255.255.0,bucket=bucket_id:4,weight:3,watch_port:1";
    let body = format!("0000 0100 00000008 0028 0000 ffffffff {bucket} {selection}");
    case(
        V1_5,
        Message::GroupMod(GroupMod::add(&group)),
        15,
        &body,
        printed,
    );
    let body =
        format!("00070000 00000000 0068 0100 00000008 0028 0000 00000000 {bucket} {selection}");
    case(
        V1_5,
        ReplyBody::Groups(Entries::new(&[group.view()])).into(),
        19,
        &body,
        printed,
    );
    let insert = GroupMod::insert_buckets(&group, BucketPosition::Last);
    let body = format!("0003 0100 00000008 0028 0000 fffffffe {bucket}");
    case(
        V1_5,
        Message::GroupMod(insert),
        15,
        &body,
        "INSERT_BUCKET command_bucket_id:last",
    );
    let remove = GroupMod::remove_buckets(8, BucketPosition::Id(4));
    let body = "0005 0000 00000008 0000 0000 00000004";
    case(
        V1_5,
        Message::GroupMod(remove),
        15,
        body,
        "REMOVE_BUCKET command_bucket_id:4",
    );
    let body = "00070000 00000000 00000008 00000000";
    case(V1_5, RequestBody::Group(8).into(), 18, body, "group_id=8");
}

fn from_1_4(version: Version, case: &mut Case<'_>) {
    let mut case = |message: Message<'_>, kind, body: &str, printed: &str| {
        case(version, message, kind, body, printed);
    };
    let commit = Message::BundleControl(BundleControl::new(5, BundleStep::Commit));
    case(
        commit,
        33,
        "00000005 0004 0003",
        "bundle_id=0x5 type=COMMIT_REQUEST",
    );
    let plain = flow("actions=2");
    let delete = Message::FlowMod(FlowMod::delete_strict(plain.view()));
    let body = format!(
        "00000005 0000 0003 {:02x}0e0040 00000007 00000000000000ab ffffffffffffffff 0304 0000 0000 0009
         ffffffff ffffffff ffffffff 0000 0000 {IN_PORT}",
        version.wire()
    );
    case(
        Message::BundleAdd(BundleAdd::new(5, &delete)),
        34,
        &body,
        "DEL_STRICT table:3",
    );
    let timeout = ErrorMessage::new(ErrorCode::OFPBFC_TIMEOUT, &[]);
    case(Message::Error(timeout), 1, "0011 000e", "OFPBFC_TIMEOUT");

    let monitor = MonitorRequest::new(4, MonitorFlags::ADD | MonitorFlags::OWN)
        .with_table(3)
        .with_out_group(8)
        .with_matching(plain.view().matching());
    let body = format!("00100000 00000000 00000004 ffffffff 00000008 0042 0300 {IN_PORT}");
    case(
        RequestBody::Monitor(Entries::new(&[monitor])).into(),
        18,
        &body,
        "id=4 flags=add,",
    );
    let updates = [
        FlowUpdate::Deleted(plain.view(), RemovalReason::HardTimeout),
        FlowUpdate::Abbreviated(0x99),
        FlowUpdate::Paused,
    ];
    let body = format!(
        "00100000 00000000 0040 0002 0301 0005 0006 0009 00000000 00000000000000ab {IN_PORT}
         00040018 00000000 {OUTPUT} 00080004 00000099 00080005 00000000"
    );
    let printed = "event=DELETED reason=hard table=3 idle_timeout=5 hard_timeout=6 cookie=0xab";
    case(
        ReplyBody::Monitor(Entries::new(&updates)).into(),
        19,
        &body,
        printed,
    );

    let port = PortDescription::new(PortNo::new(9), ADDRESS.into(), "p9", PortState::LIVE);
    let body = format!(
        "01000000 00000000 00000009 00480000 020000000009 0000 {NAME} 00000000 00000004 00000020 {}",
        "00000000".repeat(7)
    );
    let status = Message::PortStatus(PortStatus::new(PortReason::Deleted, port));
    case(status, 12, &body, "DEL: 9(p9): addr:02:00:00:00:00:09");
    let change = PortMod::new(
        port.number(),
        port.address(),
        PortConfig::NO_FWD,
        PortConfig::NO_FWD,
    );
    let body = "00000009 00000000 020000000009 0000 00000020 00000020 00000008 00000002";
    case(
        Message::PortMod(change.with_advertise(2)),
        16,
        body,
        "advertise: 10MB-FD",
    );
    let table = TableMod::new(3, 12)
        .with_eviction(Some(2))
        .with_vacancy(Some([10, 90]));
    let body = "03000000 0000000c 00020008 00000002 00030008 0a5a0000";
    case(Message::TableMod(table), 17, body, "vacancy:10,90");
    let masks = [AsyncProperty::RequestForward(3)];
    let set = Message::SetAsync2(Entries::new(&masks));
    case(
        set,
        28,
        "000b0008 00000003",
        "REQUESTFORWARD: group_mod_request meter_mod_request",
    );
    let rates = [QueueProperty::MinRate(100)];
    let queues = [Queue::new(PortNo::new(1), 2, Entries::new(&rates))];
    let body = "000f0000 00000000 00000001 00000002 00180000 00000000 00010008 00640000";
    case(
        ReplyBody::Queues(Entries::new(&queues)).into(),
        19,
        body,
        "queue 2: min_rate:10.0%",
    );
}

fn nicira(case: &mut Case<'_>) {
    let mut case = |message: Message<'_>, kind, body: &str, printed: &str| {
        case(V1_0, message, kind, body, printed);
    };
    case(
        Message::SetFlowFormat(2),
        4,
        "00002320 0000000c 00000002",
        "format=nxm",
    );
    case(
        Message::FlowModTableId(1),
        4,
        "00002320 0000000f 01000000 00000000",
        "enable",
    );
    case(Message::BarrierRequest, 18, "", "OFPT_BARRIER_REQUEST");
    let error = Message::Error(ErrorMessage::new(ErrorCode::OFPBMC_BAD_PREREQ, &[]));
    case(error, 1, "b0c20000 00002320 00010104", "OFPBMC_BAD_PREREQ");

    let tagging = flow("actions=mod_vlan_vid:5,2");
    let (matching, actions) = ("80000004 00000001", "00010008 00050000 00000008 00020000");
    let printed = "actions=mod_vlan_vid:5,output:2";
    let body = format!(
        "00002320 0000000d 00000000000000ab 0300 0005 0006 0009 ffffffff ffff 0000 0008 000000000000
         {matching} {actions}"
    );
    // Without NXT_FLOW_MOD_TABLE_ID before it, ovs-ofctl takes the table for part of the command.
    case(
        Message::FlowMod(FlowMod::add(tagging.view())),
        4,
        &body,
        printed,
    );
    let part = |subtype: u8| format!("ffff0000 00002320 000000{subtype:02x} 00000000");
    let filter = FlowFilter::default()
        .with_table(3)
        .with_cookie(Cookie::new(0xab), 0xff);
    let body = format!(
        "{} ffff 0014 03000000 00013d10 00000000000000ab 00000000000000ff 00000000",
        part(0)
    );
    case(RequestBody::Flows(filter).into(), 16, &body, "table=3");
    let stats = [FlowStats::new(
        tagging.view(),
        Duration::from_secs(4).into(),
        1,
        2,
    )];
    let body = format!(
        "{} 0048 0300 00000004 00000000 0009 0005 0006 0008 0000 0000 00000000000000ab
         0000000000000001 0000000000000002 {matching} {actions}",
        part(0)
    );
    case(
        ReplyBody::Flows(Entries::new(&stats)).into(),
        17,
        &body,
        printed,
    );
    let monitor = [MonitorRequest::new(4, MonitorFlags::ADD).with_table(3)];
    let body = format!("{} 00000004 0002 ffff 0000 03 0000000000", part(2));
    case(
        RequestBody::Monitor(Entries::new(&monitor)).into(),
        16,
        &body,
        "id=4 flags=add table=3",
    );
    let updates = [FlowUpdate::Modified(tagging.view())];
    let body = format!(
        "{} 0030 0002 0000 0009 0005 0006 0008 0300 00000000000000ab {matching} {actions}",
        part(2)
    );
    case(
        ReplyBody::Monitor(Entries::new(&updates)).into(),
        17,
        &body,
        printed,
    );
    case(
        Message::MonitorCancel(4),
        4,
        "00002320 00000015 00000004",
        "id=4",
    );

    let flood = PortConfig::NO_FLOOD;
    let change = PortMod::new(PortNo::new(9), ADDRESS.into(), flood, flood);
    let body = "0009 020000000009 00000010 00000010 00000000 00000000";
    case(Message::PortMod(change), 15, body, "config: NO_FLOOD");
    let port = PortDescription::new(PortNo::new(9), ADDRESS.into(), "p9", PortState::empty());
    let body = format!("000d0000 0009 020000000009 {NAME} {}", "00000000".repeat(6));
    case(
        ReplyBody::Ports(Entries::new(&[port])).into(),
        17,
        &body,
        "9(p9)",
    );
}
