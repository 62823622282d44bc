//! Groups, meters and TLV mappings, beside what `ovs-ofctl` makes of the same text.

use std::collections::BTreeMap;

use ofproto::message::{ALL_GROUPS, ErrorCode, GroupMod, Message, MeterMod, TlvTableMod};
use ofproto::{Group, Link, Meter, PortNo, TlvMapping};
use testkit::openflow::{BRIDGE, Connection, resolve, switch};

const GROUPS: [&str; 16] = [
    "group_id=1,type=all",
    "group_id=0,type=all,bucket=output:1,bucket=actions=output:2,output:3,bucket=actions=drop",
    "type=indirect group_id=0x10 bucket=mod_dl_src:02:00:00:00:00:01,local",
    "group_id=4294967040,type=select,bucket=1,bucket=weight:0,2,bucket=weight=65535,action=3",
    "group_id=1,type=select,bucket=watch_port:p1,actions=p1,bucket=output:p2,watch_port=2,weight=7",
    "group_id=1,type=ff,bucket=watch_port:1,output:1,bucket=watch_group:9,group:9",
    "group_id=1,type=fast_failover,bucket=watch_port=controller,watch_group=9,controller",
    "group_id=1,type=all,bucket=set_tunnel:5,load:1->reg0[3],resubmit(p3,4),resubmit(,5)",
    "group_id=1,type=all,bucket=mod_vlan_vid:5,1,bucket=strip_vlan,2",
    "group_id=1,type=all,bucket=push_vlan:0x8100,set_field:4101->vlan_vid,1,bucket=pop_vlan",
    "group_id=1,type=all,bucket=dec_ttl,mod_nw_dst:10.0.0.1,set_field:80->tcp_dst,output:p3",
    "group_id=1,type=select,bucket=ct(commit,table=2,nat(dst=10.0.0.1:80),exec(load:1->ct_mark[]))",
    "group_id=1,type=all,bucket=clone(output:p1,output:2),p3",
    "group_id=1,type=select,bucket=actions=ct(table=1),weight:5,output:1",
    "group_id=1,type=select,selection_method=hash,fields(ip_src,tcp_dst=0xff),bucket=1",
    "group_id=1,type=select,selection_method=dp_hash,selection_method_param=1,bucket=bucket_id:4,1",
];

fn linked(text: &str) -> Group {
    let mut group: Group = text.parse().unwrap_or_else(|it| panic!("{text}: {it}"));
    assert_eq!(group.link(resolve), Link::Complete);
    group
}

#[test]
fn groups_are_what_ofctl_installs() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let ofctl = |verb, text: &str| sandbox.ofctl([verb, BRIDGE, text]).unwrap();
    let dump = || sandbox.ofctl(["dump-groups", BRIDGE]).unwrap();
    ofctl("add-group", "group_id=9,type=all");
    for text in GROUPS {
        let group = linked(text);
        let remove = Message::GroupMod(GroupMod::delete(group.id()));

        ofctl("add-group", text);
        let witness = dump();
        let dumped = connection.groups();
        let dumped = dumped.iter().find(|it| it.id() == group.id()).unwrap();
        let mut stripped = group.clone();
        assert_eq!(stripped.strip_for_1_3(), text.contains("selection_method"));
        assert_eq!(stripped.view(), dumped.view(), "{text}");
        assert!(group.same_as_dumped(dumped));
        assert_eq!(
            group.lost_selection_method(),
            text.contains("selection_method")
        );

        connection.tell(remove).unwrap();
        let add = Message::GroupMod(GroupMod::add(&group));
        connection.tell(add).unwrap();
        assert_eq!(dump(), witness);

        connection.tell(remove).unwrap();
        ofctl("add-group", &group.to_string());
        assert_eq!(dump(), witness);
        assert_eq!(linked(&group.to_string()), group);
        connection.tell(remove).unwrap();
    }
}

#[test]
fn group_commands_keep_or_take_the_flows() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let mut tell = |change| connection.tell(Message::GroupMod(change));
    let (first, second) = (linked(GROUPS[0]), linked(GROUPS[4]));
    assert!(!first.same_as_dumped(&second));

    let absent = tell(GroupMod::modify(&first));
    assert_eq!(absent, Err(ErrorCode::OFPGMFC_UNKNOWN_GROUP));
    tell(GroupMod::add_or_modify(&first)).unwrap();
    let twice = tell(GroupMod::add(&first));
    assert_eq!(twice, Err(ErrorCode::OFPGMFC_GROUP_EXISTS));

    sandbox
        .ofctl(["add-flow", BRIDGE, "actions=group:1"])
        .unwrap();
    tell(GroupMod::add_or_modify(&second)).unwrap();
    assert!(
        sandbox
            .ofctl(["dump-groups", BRIDGE])
            .unwrap()
            .contains("select")
    );
    assert_eq!(sandbox.dump_flows(BRIDGE).unwrap().len(), 1);
    tell(GroupMod::delete(ALL_GROUPS)).unwrap();
    assert!(sandbox.dump_flows(BRIDGE).unwrap().is_empty());
}

#[test]
fn a_group_does_without_an_absent_port_where_it_can() {
    let link = |buckets: &str| {
        let mut group: Group = format!("group_id=1,{buckets}").parse().unwrap();
        match group.link(resolve) {
            Link::Partial(rest) => Some(rest.to_string().replace("group_id=1,", "")),
            outcome => {
                assert_eq!(outcome, Link::Blocked);
                None
            }
        }
    };
    assert_eq!(
        link("type=all,bucket=p1,output:gone,p2,bucket=output:gone,bucket=p3").unwrap(),
        "type=all,bucket=actions=output:1,output:2,bucket=actions=drop,bucket=actions=output:3"
    );
    assert_eq!(
        link("type=ff,bucket=watch_port:gone,resubmit:gone,bucket=watch_port:p2,p2").unwrap(),
        "type=ff,bucket=watch_port:2,actions=output:2"
    );
    assert_eq!(
        link("type=ff,bucket=watch_port:gone,watch_group:7,p1").unwrap(),
        "type=ff,bucket=watch_group:7,actions=output:1"
    );
    assert_eq!(link("type=all,bucket=p1,bucket=resubmit(gone,1)"), None);
}

#[test]
fn a_dumped_group_follows_its_ports_by_name() {
    let mut group = linked("group_id=1,type=ff,bucket=watch_port:1,resubmit:1,2,local");
    let names = BTreeMap::from([(PortNo::new(1), "p3")]);
    let named = "group_id=1,type=ff,bucket=watch_port:p3,actions=resubmit:p3,output:2,LOCAL";
    assert_eq!(group.display_with(&names).to_string(), named);

    group.name_ports(|port| names.get(&port).map(|&name| name.into()));
    assert_eq!(group.to_string(), named);
    assert_eq!(group.port_names().count(), 2);
    assert_eq!(group.link(resolve), Link::Complete);
    assert_eq!(group.view(), linked(named).view());
}

#[test]
fn a_group_lists_those_it_depends_on() {
    let group = linked("group_id=1,type=ff,bucket=watch_group:2,group:3,bucket=watch_port:1,1");
    assert_eq!(group.groups().collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn groups_that_cannot_be_installed_are_refused() {
    let sandbox = switch();
    for (text, expected) in [
        ("type=all,bucket=1", "no `group_id`"),
        ("group_id=1", "no `type`"),
        ("group_id=4294967041,type=all", "out of range"),
        ("group_id=1,type=selct", "did you mean `select`"),
        ("group_id=1,type=all,buckets=1", "did you mean `bucket`"),
        ("group_id=1,type=all,bucket=", "no actions"),
        (
            "group_id=1,type=all,bucket=weight:2,1",
            "only in a `select`",
        ),
        (
            "group_id=1,type=all,bucket=watch_port:1,1",
            "`select` or `ff`",
        ),
        ("group_id=1,type=ff,bucket=1", "needs a `watch_port`"),
        (
            "group_id=1,type=ff,bucket=watch_port:flood,1",
            "cannot be watched",
        ),
        ("group_id=1,type=indirect", "exactly one bucket"),
        (
            "group_id=1,type=indirect,bucket=1,bucket=2",
            "exactly one bucket",
        ),
        (
            "group_id=1,type=select,bucket=weight:65536,1",
            "out of range",
        ),
        ("group_id=1,type=all,bucket=goto_table:1", "goto_table"),
        (
            "group_id=1,type=select,fields(ip_src),bucket=1",
            "selection_method=hash",
        ),
    ] {
        let error = text.parse::<Group>().unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
        assert!(
            sandbox.ofctl(["add-group", BRIDGE, text]).is_err(),
            "{text}"
        );
    }
}

#[test]
fn the_largest_group_fits_a_bundle() {
    let text = |buckets| format!("group_id=1,type=all{}", ",bucket=1".repeat(buckets));
    let largest = linked(&text(2046));
    let add = Message::GroupMod(GroupMod::add(&largest));
    let bundled = Message::BundleAdd(ofproto::message::BundleAdd::new(1, &add));
    assert_eq!(testkit::openflow::encoded(&bundled, 1).len(), 65_512);
    let parts = |group: &Group| GroupMod::add(group).parts(ofproto::Version::V1_3);
    assert_eq!(parts(&largest).unwrap().len(), 1);
    let error = parts(&linked(&text(2047))).unwrap_err();
    assert!(error.to_string().contains("too large"));
}

#[test]
fn meters_are_what_ofctl_installs() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let dump = || sandbox.ofctl(["dump-meters", BRIDGE]).unwrap();
    for text in [
        "meter=1,kbps,band=type=drop,rate=1000",
        "meter=0x20 pktps burst stats bands=type=drop rate=10 burst_size=5",
        "stats,kbps,meter=3,bands=type=drop,rate=1,type=drop,rate=2",
        "meter=controller pktps bands=\ntype=drop rate=100\ntype=drop rate=200",
        "meter=slowpath,pktps,bands=type=drop,rate=7",
    ] {
        let meter: Meter = text.parse().unwrap();
        let remove = Message::MeterMod(MeterMod::delete(meter.id()));

        sandbox.ofctl(["add-meter", BRIDGE, text]).unwrap();
        let witness = dump();
        assert_eq!(connection.meters(), std::slice::from_ref(&meter));

        connection.tell(remove).unwrap();
        let add = Message::MeterMod(MeterMod::add(&meter));
        connection.tell(add).unwrap();
        assert_eq!(dump(), witness);
        assert_eq!(connection.tell(add), Err(ErrorCode::OFPMMFC_METER_EXISTS));

        connection.tell(remove).unwrap();
        let printed = meter.to_string();
        sandbox.ofctl(["add-meter", BRIDGE, &printed]).unwrap();
        assert_eq!(dump(), witness);
        assert_eq!(printed.parse(), Ok(meter));
        connection.tell(remove).unwrap();
    }
}

#[test]
fn meters_that_cannot_be_installed_are_refused() {
    let sandbox = switch();
    for (text, expected) in [
        ("kbps,bands=type=drop,rate=1", "no number"),
        ("meter=0,kbps,bands=type=drop,rate=1", "from 1"),
        ("meter=1,stats,bands=type=drop,rate=1", "one unit"),
        ("meter=1,kbps,pktps,bands=type=drop,rate=1", "one unit"),
        ("meter=1,kpbs,bands=type=drop,rate=1", "did you mean `kbps`"),
        ("meter=1,kbps", "no bands"),
        ("meter=1,kbps,bands=", "no bands"),
        ("meter=1,kbps,bands=rate=1", "`type=`"),
        ("meter=1,kbps,bands=type=drop", "`rate`"),
        ("meter=1,kbps,burst,bands=type=drop,rate=1", "`burst_size`"),
        (
            "meter=1,kbps,bands=type=drop,rate=1,burst_size=1",
            "`burst` flag",
        ),
        (
            "meter=1,kbps,bands=type=drop,rate=1,prec_level=1",
            "only a `dscp_remark`",
        ),
        ("meter=1,kbps,bands=type=dscp_remark,rate=1", "`prec_level`"),
    ] {
        let error = text.parse::<Meter>().unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
        assert!(
            sandbox.ofctl(["add-meter", BRIDGE, text]).is_err(),
            "{text}"
        );
    }
}

#[test]
fn tlv_mappings_are_what_ofctl_installs() {
    let sandbox = switch();
    let mut connection = Connection::open(&sandbox);
    let dump = || sandbox.ofctl(["dump-tlv-map", BRIDGE]).unwrap();
    for text in [
        "{class=0x102,type=0x80,len=4}->tun_metadata0",
        "{class=65535,type=0,len=124}->tun_metadata63",
        "{class=0,type=255,len=0}->tun_metadata7",
    ] {
        let mappings: [TlvMapping; 1] = [text.parse().unwrap()];
        sandbox.ofctl(["add-tlv-map", BRIDGE, text]).unwrap();
        let witness = dump();
        assert_eq!(connection.tlv_mappings(), mappings);

        let add = Message::TlvTableMod(TlvTableMod::add(&mappings));
        assert_eq!(connection.tell(add), Err(ErrorCode::NXTTMFC_ALREADY_MAPPED));
        let remove = Message::TlvTableMod(TlvTableMod::delete(&mappings));
        connection.tell(remove).unwrap();
        connection.tell(add).unwrap();
        assert_eq!(dump(), witness);

        connection.tell(remove).unwrap();
        let printed = mappings[0].to_string();
        sandbox.ofctl(["add-tlv-map", BRIDGE, &printed]).unwrap();
        assert_eq!(dump(), witness);
        let clear = Message::TlvTableMod(TlvTableMod::clear());
        connection.tell(clear).unwrap();
    }
}

#[test]
fn tlv_mappings_out_of_range_are_refused() {
    for (text, column) in [
        ("{class=0x10000,type=1,len=4}->tun_metadata0", 8),
        ("{class=1,type=256,len=4}->tun_metadata0", 15),
        ("{class=1,type=1,len=5}->tun_metadata0", 21),
        ("{class=1,type=1,len=128}->tun_metadata0", 21),
        ("{class=1,type=1,len=4}->tun_metadata64", 37),
        ("{class=1,type=1,len=4}->reg0", 25),
        ("{class=1,len=4}->tun_metadata0", 1),
    ] {
        let error = text.parse::<TlvMapping>().unwrap_err();
        assert_eq!(error.column(), column, "{text}: {error}");
    }
}
