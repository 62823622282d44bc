//! What only OpenFlow 1.5 can say of groups, and groups that pass 64 KiB.

use bytes::BytesMut;
use ofproto::Group;
use ofproto::Version::{V1_3, V1_4, V1_5};
use ofproto::message::*;
use testkit::cases::messages::hex;
use testkit::openflow::{BRIDGE, Connection, Switch, body, encoded_as};

use crate::Faults;

fn parse(text: &str) -> Group {
    text.parse().unwrap_or_else(|it| panic!("{text}: {it}"))
}

/// Asks for this group alone, as a request for all can abort the switch.
fn read(connection: &mut Connection, id: u32) -> Group {
    let replies = connection.ask(RequestBody::Group(id));
    let mut groups = replies.iter().flat_map(|part| match body(part) {
        ReplyBody::Groups(groups) => groups.iter().map(|it| it.to_group()),
        other => panic!("{other:?}"),
    });
    groups.next().unwrap()
}

#[test]
fn groups_are_what_ofctl_installs() {
    let (switch, mut faults) = (Switch::start(), Faults::default());
    let mut connection = Connection::open_in(&switch.sandbox, V1_5);
    let hash = |fields| format!("type=select,selection_method=hash,{fields},bucket=1,bucket=2");
    let plain = [
        "type=all",
        "type=select",
        "type=select,selection_method=hash,bucket=1",
        "type=select,selection_method=dp_hash,bucket=1",
        "type=select,selection_method=dp_hash,selection_method_param=0x100000007,bucket=1",
        "type=select,bucket=weight:0,1,bucket=weight:9,watch_port:2,2,bucket=3",
        "type=all,bucket=bucket_id:7,1,bucket=bucket_id:0,2",
        "type=all,bucket=bucket_id:4294967040,1",
        "type=all,bucket=bucket_id:7,1,bucket=2,bucket=bucket_id:1,3,bucket=local",
        "type=ff,bucket=watch_port:1,1,bucket=watch_group:1,group:1",
        "type=indirect,bucket=meter:1,1",
        "type=all,bucket=load:1->reg0[3],move:reg0[]->reg1[],set_field:0x50/0xf0->reg2",
        "type=all,bucket=mod_vlan_vid:5,mod_tp_dst:80,1,bucket=strip_vlan,dec_ttl,2",
        "type=select,bucket=ct(commit,table=2,nat(dst=10.0.0.1:80),exec(load:1->ct_mark[1]))",
    ];
    let hashed = [
        "fields(ip_src)",
        "fields=ip_dst",
        "fields(tcp_dst,ip_src,eth_src),selection_method_param=7",
        "fields(ip_src=255.255.255.0,tcp_dst=0xff,eth_dst=ff:ff:ff:00:00:00)",
        "fields(ipv6_src=ffff:ffff::,ipv6_dst,udp_src,sctp_dst,nw_proto)",
        "fields(reg0,xreg1=0xff,xxreg1,metadata,tun_id)",
        "fields(in_port,eth_type,vlan_tci=0xfff)",
        "fields(in_port_oxm,vlan_vid,vlan_pcp,mpls_label,ip_dscp,nw_tos,ipv6_label)",
        "fields(ct_state,tcp_flags,ip_frag,tun_flags)",
        "fields(nsh_spi,nsh_c1=0xff)",
    ];
    for text in plain.map(String::from).into_iter().chain(hashed.map(hash)) {
        let text = format!("group_id=2,{text}");
        let group = parse(&text);
        let remove = Message::GroupMod(GroupMod::delete(2));
        let dump = || switch.ofctl_in(V1_5, &["dump-groups", BRIDGE, "2"]);
        switch.ofctl_in(V1_5, &["add-group", BRIDGE, &text]);
        let (witness, dumped) = (dump(), read(&mut connection, 2));
        faults.unless(group.same_as_dumped(&dumped), || {
            format!("{text}\n  is {dumped}")
        });
        let pasted = witness.lines().nth(1).unwrap();
        for line in [pasted, &dumped.to_string(), &group.to_string()] {
            let again = line.parse::<Group>();
            let is_same = again.as_ref().is_ok_and(|it| it.same_as_dumped(&dumped));
            faults.unless(is_same, || format!("{line}\n  reads as {again:?}"));
        }
        for sent in [&group, &dumped] {
            connection.tell(remove).unwrap();
            let verdict = connection.tell(Message::GroupMod(GroupMod::add(sent)));
            faults.unless(dump() == witness, || {
                format!("{sent}: {verdict:?}\n{}{witness}", dump())
            });
        }
        connection.tell(remove).unwrap();
    }
    faults.finish();
}

#[test]
fn ids_and_selections_tell_groups_apart_and_need_1_5() {
    let texts = [
        "bucket=bucket_id:1,1",
        "bucket=bucket_id:2,1",
        "selection_method=hash,bucket=bucket_id:1,1",
        "selection_method=dp_hash,bucket=bucket_id:1,1",
        "selection_method=hash,selection_method_param=1,bucket=bucket_id:1,1",
        "selection_method=hash,fields(ip_src),bucket=bucket_id:1,1",
        "selection_method=hash,fields(ip_src=255.0.0.0),bucket=bucket_id:1,1",
    ];
    let groups = texts.map(|it| parse(&format!("group_id=1,type=select,{it}")));
    for (index, ours) in groups.iter().enumerate() {
        let same: Vec<_> = (0..groups.len())
            .filter(|&at| ours.same_as_dumped(&groups[at]))
            .collect();
        assert_eq!(same, [index]);
        for version in [V1_3, V1_4] {
            let error = GroupMod::add(ours).parts(version).unwrap_err();
            assert!(error.to_string().contains("cannot carry"));
        }
    }
}

#[test]
fn buckets_are_inserted_and_removed() {
    let switch = Switch::start();
    let mut connection = Connection::open_in(&switch.sandbox, V1_5);
    let one = |id| {
        parse(&format!(
            "group_id=2,type=select,selection_method=hash,bucket=bucket_id:{id},1"
        ))
    };
    let groups = [5, 6, 7, 8].map(one);
    for (change, ids) in [
        (GroupMod::add(&groups[0]), &[5][..]),
        (
            GroupMod::insert_buckets(&groups[1], BucketPosition::First),
            &[6, 5],
        ),
        (
            GroupMod::insert_buckets(&groups[2], BucketPosition::Last),
            &[6, 5, 7],
        ),
        (
            GroupMod::insert_buckets(&groups[3], BucketPosition::Id(6)),
            &[6, 8, 5, 7],
        ),
        (
            GroupMod::remove_buckets(2, BucketPosition::Id(5)),
            &[6, 8, 7],
        ),
        (GroupMod::remove_buckets(2, BucketPosition::First), &[8, 7]),
        (GroupMod::remove_buckets(2, BucketPosition::All), &[]),
    ] {
        connection.tell(Message::GroupMod(change)).unwrap();
        let group = read(&mut connection, 2);
        let buckets = group.view().buckets().iter();
        assert_eq!(buckets.map(|it| it.id().unwrap()).collect::<Vec<_>>(), ids);
        assert!(group.view().selection().is_some());
    }
    let absent = GroupMod::remove_buckets(2, BucketPosition::Id(5));
    assert_eq!(
        connection.tell(Message::GroupMod(absent)),
        Err(ErrorCode::OFPGMFC_UNKNOWN_BUCKET)
    );
}

#[test]
fn a_group_of_any_size_is_sent_in_parts_and_read_whole() {
    let switch = Switch::start();
    let mut connection = Connection::open_in(&switch.sandbox, V1_5);
    // Beside 4,200, these are the counts at which a length wraps to little or nothing.
    for (kind, count) in [
        ("select,selection_method=hash,fields(ip_src)", 4200),
        ("select", 2046),
        ("select", 2047),
        ("select", 2048),
        ("all", 2729),
        ("all", 2730),
        ("select", 4092),
        ("select", 4093),
        ("select", 4094),
    ] {
        let group = parse(&format!(
            "group_id=2,type={kind}{}",
            ",bucket=1".repeat(count)
        ));
        connection.bundle_step(BundleStep::Open, BundleStep::Opened);
        for part in GroupMod::add_or_modify(&group).parts(V1_5).unwrap() {
            let member = part.decode().unwrap();
            connection
                .tell(Message::BundleAdd(BundleAdd::new(1, &member)))
                .unwrap();
        }
        connection.bundle_step(BundleStep::Commit, BundleStep::Committed);
        assert!(read(&mut connection, 2) == group, "{count}");

        let replies = connection.ask(RequestBody::GroupStats(ALL_GROUPS));
        let stats = replies.iter().flat_map(|part| match body(part) {
            ReplyBody::GroupStats(stats) => stats.iter(),
            other => panic!("{other:?}"),
        });
        let mut sizes: Vec<_> = stats
            .map(|it| (it.id(), it.buckets().iter().count()))
            .collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [(1, 0), (2, count)]);
    }
}

/// The lengths of the messages in a whole recording, and how many bytes are left.
fn split(stream: &[u8]) -> (Vec<usize>, usize) {
    let (mut framer, mut buffer) = (Framer::default(), BytesMut::from(stream));
    let frames = std::iter::from_fn(|| framer.split_at_end(&mut buffer).unwrap());
    (frames.map(|it| it.as_bytes().len()).collect(), buffer.len())
}

#[test]
fn a_recording_is_cut_where_its_messages_end() {
    let first = hex("06130010 00000007 00070001 00000000");
    let group = parse("group_id=2,type=select,bucket=1");
    let last = encoded_as(
        &ReplyBody::Groups(Entries::new(&[group.view()])).into(),
        V1_5,
        7,
    )
    .to_vec();
    let other = hex("06050008 00000063");
    assert_eq!(
        split(&[&first[..], &last, &other].concat()),
        (vec![16, 64, 8], 0)
    );

    let wrapped = [&last[..], &last[32..].repeat(2048)].concat();
    assert_eq!(
        split(&[&first[..], &wrapped].concat()),
        (vec![16, 65_600], 0)
    );
    // The part of a group that has arrived must not pass for the group.
    assert_eq!(
        split(&[&first[..], &wrapped[..9000]].concat()),
        (vec![16], 9000)
    );
}
