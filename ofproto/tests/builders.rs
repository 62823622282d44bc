//! What the builders make, beside the same thing as text and on a real switch.

use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::str::FromStr;

use ofproto::Version::{V1_3, V1_4, V1_5};
use ofproto::action::*;
use ofproto::field::*;
use ofproto::message::{
    Bucket, CONTROLLER_METER, Entries, GroupMod, GroupType, GroupView, Message, MeterMod,
    SwitchConfig,
};
use ofproto::{
    BucketBuilder, BuildError, Cookie, Flow, FlowBuilder, Group, Link, MacAddr, Match, MatchView,
    Meter, ParseError, Port, PortNo,
};
use testkit::cases::messages::hex;
use testkit::openflow::{BRIDGE, Connection, Switch, encoded_as, frame, resolve, switch};

const V4: Ipv4Addr = Ipv4Addr::new(10, 1, 2, 3);
const V6: Ipv6Addr = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 1);
const MAC: MacAddr = MacAddr::new([2, 0, 0, 0, 0, 1]);

fn flow() -> FlowBuilder {
    Flow::table(0)
}

fn bucket() -> BucketBuilder {
    BucketBuilder::new()
}

fn to(name: &str) -> BucketBuilder {
    bucket().output(Port::named(name))
}

fn bits(text: &str) -> Subfield {
    text.parse().unwrap()
}

#[track_caller]
fn assert_built<T>(built: Result<T, BuildError>, text: &str)
where
    T: FromStr<Err = ParseError> + PartialEq + Debug,
{
    let parsed = text.parse().unwrap_or_else(|it| panic!("{text}: {it}"));
    assert_eq!(built, Ok(parsed), "{text}");
}

#[track_caller]
fn assert_refused<T: Debug>(built: Result<T, BuildError>, expected: &str) {
    let error = built.expect_err(expected).to_string();
    assert!(error.contains(expected), "{expected}: {error}");
}

#[test]
fn matches_equal_their_text() {
    let new = CtState::TRACKED | CtState::NEW;
    let translated = CtState::SRC_NAT | CtState::REPLY | CtState::ESTABLISHED;
    for (built, text) in [
        (flow().ip(), "ip"),
        (flow().ipv6(), "ipv6"),
        (flow().arp(), "arp"),
        (flow().rarp(), "rarp"),
        (flow().mpls(), "mpls"),
        (flow().mplsm(), "mplsm"),
        (flow().icmp(), "icmp"),
        (flow().icmp6(), "icmp6"),
        (
            flow().tcp().src_port(1).dst_port(2),
            "tcp,tp_src=1,tp_dst=2",
        ),
        (flow().dst_port(53).udp(), "udp,tp_dst=53"),
        (flow().src_port(0).sctp(), "sctp,tp_src=0"),
        (flow().tcp6().dst_port(1).dst_port(2), "tcp6,tp_dst=2"),
        (flow().udp6().src_port(1), "udp6,tp_src=1"),
        (flow().sctp6().dst_port(1), "sctp6,tp_dst=1"),
        (flow().in_port(PortNo::LOCAL), "in_port=LOCAL"),
        (flow().in_port(Port::named("p1")), "in_port=p1"),
        (flow().eth_src(MAC), "dl_src=02:00:00:00:00:01"),
        (flow().eth_dst(MAC), "dl_dst=02:00:00:00:00:01"),
        (flow().ip_src(V4).ip(), "ip,nw_src=10.1.2.3"),
        (flow().ip().ip_dst(IpAddr::V4(V4)), "ip,nw_dst=10.1.2.3"),
        (flow().ipv6().ip_src(V6), "ipv6,ipv6_src=fd00::1"),
        (flow().ip().ip_src_prefix(V4, 12), "ip,nw_src=10.0.0.0/12"),
        (flow().ip().ip_dst_prefix(V4, 32), "ip,nw_dst=10.1.2.3"),
        (flow().ip().ip_dst_prefix(V4, 0), "ip"),
        (flow().ipv6().ip_dst_prefix(V6, 8), "ipv6,ipv6_dst=fd00::/8"),
        (flow().ipv6().ip_dst_prefix(V6, 0), "ipv6"),
        (
            flow().ct_state(new, CtState::INVALID),
            "ct_state=+trk+new-inv",
        ),
        (
            flow().ct_state(translated, CtState::DST_NAT | CtState::RELATED),
            "ct_state=+snat+rpl+est-dnat-rel",
        ),
        (
            flow().ip().ct_state(CtState::empty(), CtState::empty()),
            "ip",
        ),
        (flow().conj_id(10), "conj_id=10"),
    ] {
        assert_built(built.build(), &format!("{text},actions=drop"));
    }
    assert_built(
        flow().conjunction(10, 1, 2).conjunction(11, 3, 3).build(),
        "actions=conjunction(10,1/2),conjunction(11,3/3)",
    );
}

#[test]
fn ct_equals_its_text() {
    let commit = || Ct::new().commit();
    let range = Nat::from(SocketAddrV4::new(V4, 10))
        .with_last_address([10, 1, 2, 9].into())
        .with_last_port(20)
        .with_random(true);
    for (built, text) in [
        (Ct::new(), ""),
        (Ct::new().nat().table(1), "nat,table=1"),
        (commit().force().helper(Helper::Ftp), "commit,force,alg=ftp"),
        (Ct::new().zone_from(bits("reg0[0..15]")), "zone=reg0[0..15]"),
        (commit().snat(V4), "commit,nat(src=10.1.2.3)"),
        (
            commit().snat(Ipv4Addr::UNSPECIFIED),
            "commit,nat(src=0.0.0.0)",
        ),
        (
            commit().dnat(SocketAddrV4::new(V4, 0)),
            "commit,nat(dst=10.1.2.3:0)",
        ),
        (
            commit().snat(range),
            "commit,nat(src=10.1.2.3-10.1.2.9:10-20,random)",
        ),
        (
            commit().zone(5).dnat(SocketAddr::from((V4, 80))).mark(1),
            "commit,zone=5,nat(dst=10.1.2.3:80),exec(set_field:1->ct_mark)",
        ),
        (
            commit().label(2).exec(Move::new(REG0, CT_MARK)),
            "commit,exec(set_field:2->ct_label,move:reg0->ct_mark)",
        ),
        (
            commit().exec(SetField::masked(CT_MARK, 1, 5)),
            "commit,exec(set_field:1/5->ct_mark)",
        ),
    ] {
        assert_built(
            flow().tcp().ct(built).build(),
            &format!("tcp,actions=ct({text})"),
        );
    }
    assert_built(
        flow().ipv6().ct(commit().dnat(V6)).build(),
        "ipv6,actions=ct(commit,nat(dst=fd00::1))",
    );
}

#[test]
fn learn_equals_its_text() {
    let learn = || LearnBuilder::table(20);
    for (built, text) in [
        (
            learn().priority(1).idle_timeout(2).hard_timeout(3),
            "priority=1,idle_timeout=2,hard_timeout=3",
        ),
        (
            learn().fin_idle_timeout(4).fin_hard_timeout(5),
            "fin_idle_timeout=4,fin_hard_timeout=5",
        ),
        (
            learn()
                .cookie(Cookie::new(6))
                .send_flow_removed()
                .delete_learned(),
            "cookie=6,send_flow_rem,delete_learned",
        ),
        (
            learn().limit(7).result(bits("reg1[2]")),
            "limit=7,result_dst=reg1[2]",
        ),
        (
            learn()
                .match_same(bits("vlan_tci[0..11]"))
                .match_from(ETH_DST, ETH_SRC),
            "vlan_tci[0..11],eth_dst=eth_src",
        ),
        (
            learn()
                .matching(ETH_TYPE, 0x800)
                .matching_bits(bits("reg0[4..7]"), 3),
            "eth_type=0x800,reg0[4..7]=3",
        ),
        (learn().matching(IN_PORT, Port::named("p1")), "in_port=p1"),
        (
            learn().load_from(REG0, REG1).load(REG2, 9).output(IN_PORT),
            "load:reg1->reg0,load:9->reg2,output:in_port",
        ),
        (learn().set(ETH_SRC, MAC), "load:0x020000000001->eth_src"),
    ] {
        let text = format!("actions=learn(table=20,{text})");
        assert_built(flow().learn(built).build(), &text);
    }
}

#[test]
fn flows_that_cannot_be_installed_are_refused() {
    for (built, expected) in [
        (flow().dst_port(1), "add `tcp`, `udp` or `sctp`"),
        (flow().icmp().src_port(1), "a protocol that has ports"),
        (flow().ip().ip_src(V6), "add `ipv6`"),
        (flow().ip().ip_src_prefix(V4, 33), "from 0 to 32"),
        (flow().ipv6().ip_dst_prefix(V6, 255), "from 0 to 128"),
        (
            flow().ct_state(CtState::NEW, CtState::all()),
            "both set and unset",
        ),
        (flow().conjunction(1, 0, 2), "count from 1"),
        (flow().conjunction(1, 1, 2).resubmit(1), "`conj_id`"),
        (flow().ct(Ct::new()), "add `ip` or `ipv6`"),
        (flow().ip().ct(Ct::new().dnat(V4)), "add `commit`"),
        (flow().ip().ct(Ct::new().commit().snat(V6)), "add `ipv6`"),
        (flow().ip().ct(Ct::new().zone_from(REG0)), "16 bits"),
        (flow().ip().ct(Ct::new().exec(PopVlan)), "out of `ct`"),
        (
            flow().ip().learn(LearnBuilder::table(1).match_same(IP_SRC)),
            "earlier in `learn`",
        ),
        (
            flow().learn(LearnBuilder::table(1).load(bits("reg0[0]"), 2)),
            "does not fit",
        ),
    ] {
        assert_refused(built.build(), expected);
    }
}

#[test]
fn groups_equal_their_text() {
    let select = || Group::select(1);
    let watching = to("p2").watch_port(Port::named("p1"));
    for (built, text) in [
        (Group::all(1), "all"),
        (
            Group::all(1).buckets([to("p1"), bucket()]),
            "all,bucket=p1,bucket=drop",
        ),
        (
            Group::indirect(1).bucket(bucket().set(IP_DST, V4).load(REG0, 1).resubmit(2)),
            "indirect,bucket=set_field:10.1.2.3->ip_dst,load:1->reg0,resubmit(,2)",
        ),
        (
            Group::fast_failover(1).buckets([watching, bucket().watch_group(2).group(2)]),
            "ff,bucket=watch_port:p1,p2,bucket=watch_group:2,group:2",
        ),
        (
            select().buckets([to("p1"), to("p2").weight(0), to("p3").weight(2)]),
            "select,bucket=p1,bucket=weight:0,p2,bucket=weight:2,p3",
        ),
        (
            select().buckets([to("p1").id(7), to("p2")]),
            "select,bucket=bucket_id:7,p1,bucket=p2",
        ),
        (
            select().bucket(bucket().ct(Ct::new().commit().table(2).dnat(V4))),
            "select,bucket=ct(commit,table=2,nat(dst=10.1.2.3))",
        ),
        (
            select().bucket(
                bucket()
                    .actions([SetField::masked(REG0, 1, 5)])
                    .output(Port::named("p1")),
            ),
            "select,bucket=set_field:1/5->reg0,p1",
        ),
        (select().hash(), "select,selection_method=hash"),
        (
            select().dp_hash().selection_param(7),
            "select,selection_method=dp_hash,selection_method_param=7",
        ),
        (
            select()
                .hash_field(DL_VLAN)
                .hash_field_masked(TCP_DST, 0xff),
            "select,selection_method=hash,fields(dl_vlan,tcp_dst=0xff)",
        ),
        (
            select().hash_field_masked(TUN_METADATA0, vec![1]),
            "select,selection_method=hash,fields(tun_metadata0=1)",
        ),
    ] {
        let (built, text) = (built.build(), format!("group_id=1,type={text}"));
        assert_built(built.clone(), &text);
        assert_eq!(
            built.unwrap().lost_selection_method(),
            text.contains("selection")
        );
    }
}

#[test]
fn groups_that_cannot_be_installed_are_refused() {
    let (all, select) = (|it| Group::all(1).bucket(it), || Group::select(1));
    let failover = |it| Group::fast_failover(1).bucket(it);
    let outputs = |count| bucket().actions(vec![Output::new(PortNo::LOCAL); count]);
    for (built, expected) in [
        (Group::all(0xffff_ff01), "groups are numbered"),
        (Group::indirect(1), "exactly one bucket"),
        (
            Group::indirect(1).buckets([bucket(), bucket()]),
            "exactly one bucket",
        ),
        (failover(bucket()), "needs a `watch_port`"),
        (
            failover(bucket().watch_port(PortNo::FLOOD)),
            "cannot be watched",
        ),
        (
            failover(bucket().watch_port(PortNo::new(70_000))),
            "up to 65279",
        ),
        (
            failover(bucket().watch_group(u32::MAX)),
            "groups are numbered",
        ),
        (all(bucket().weight(2)), "only in a `select`"),
        (all(bucket().watch_group(2)), "`select` or `ff`"),
        (all(bucket().id(u32::MAX)), "buckets are numbered"),
        (all(bucket().id(1)).bucket(bucket().id(1)), "two buckets"),
        (all(bucket().set(CT_MARK, 1)), "only inside `ct`"),
        (all(bucket().ct(Ct::new().mark(1))), "add `commit`"),
        (all(bucket().output(PortNo::ANY)), "cannot be sent"),
        (all(outputs(4094)), "too large for one OpenFlow message"),
        (all(outputs(5000)), "do not fit"),
        (Group::all(1).hash(), "`Group::select`"),
        (select().selection_param(1), "add `hash` or `dp_hash`"),
        (select().dp_hash().hash_field(IP_SRC), "takes no fields"),
        (select().hash_field_masked(IP_PROTO, 1), "use `hash_field`"),
        (select().hash_field_masked(REG0, 0), "empty mask"),
        (
            select().hash_field_masked(TUN_METADATA0, vec![1; 125]),
            "124 bytes",
        ),
    ] {
        assert_refused(built.build(), expected);
    }
}

#[test]
fn meters_equal_their_text() {
    for (built, text) in [
        (Meter::pktps(2, 50), "meter=2,pktps,bands=type=drop,rate=50"),
        (
            Meter::kbps(1, 1000).burst(100).stats(),
            "meter=1,kbps,burst,stats,bands=type=drop,rate=1000,burst_size=100",
        ),
        (
            Meter::kbps(1, 5).dscp_remark(2).band(9),
            "meter=1,kbps,bands=type=dscp_remark,rate=5,prec_level=2,type=drop,rate=9",
        ),
        (
            Meter::pktps(CONTROLLER_METER, 1),
            "meter=controller,pktps,bands=type=drop,rate=1",
        ),
    ] {
        assert_built(built.build(), text);
    }
}

#[test]
fn meters_that_cannot_be_installed_are_refused() {
    let crowded = (1..=255).fold(Meter::kbps(1, 1), |meter, rate| meter.band(rate));
    for (built, expected) in [
        (Meter::kbps(0, 1), "numbered from 1"),
        (Meter::kbps(u32::MAX, 1), "numbered from 1"),
        (Meter::kbps(1, 0), "`rate` above zero"),
        (Meter::kbps(1, 1).burst(0), "`burst_size` above zero"),
        (Meter::kbps(1, 1).band(2).burst(1), "every band"),
        (Meter::kbps(1, 1).dscp_remark(0), "`prec_level` above zero"),
        (crowded, "at most 255 bands"),
    ] {
        assert_refused(built.build(), expected);
    }
}

#[test]
fn a_typed_bucket_has_the_weight_that_text_gives_it() {
    let actions: ofproto::Actions = "output:1".parse().unwrap();
    let plain = Bucket::new(actions.view()).unwrap();
    let buckets = [plain, plain.with_weight(0)];
    for (kind, text) in [
        (
            GroupType::Select,
            "select,bucket=actions=output:1,bucket=weight:0,actions=output:1",
        ),
        (
            GroupType::All,
            "all,bucket=actions=output:1,bucket=actions=output:1",
        ),
    ] {
        let text = format!("group_id=1,type={text}");
        let parsed: Group = text.parse().unwrap();
        let view = GroupView::new(1, kind, Entries::new(&buckets));
        assert_eq!(view, parsed.view());
        assert_eq!(view.to_group(), parsed);
        assert_eq!(view.to_string(), text);
        for version in [V1_3, V1_4, V1_5] {
            let sent = frame(&encoded_as(
                &Message::GroupMod(GroupMod::add(view)),
                version,
                1,
            ));
            let Ok(Message::GroupMod(received)) = sent.decode() else {
                panic!("{sent:?}");
            };
            let again = GroupView::new(1, kind, received.group().buckets());
            assert_eq!(again.to_group(), parsed, "{version}");
        }
    }
}

#[test]
fn values_are_found_under_any_spelling() {
    let parse = |text: &str| text.parse::<Match>().unwrap();
    let matching = parse(
        "in_port=LOCAL,dl_src=02:00:00:00:00:01,dl_vlan=5,dl_vlan_pcp=3,ip,nw_src=10.1.2.3,\
         nw_tos=8,reg1=7,reg2=8,reg31=9,metadata=0x10/0xf0,ct_label=1,tun_metadata0=0x102,\
         tun_ipv6_src=fd00::1",
    );
    let view = matching.view();
    assert_eq!(view.value(IN_PORT), Some(PortNo::LOCAL.into()));
    assert_eq!(view.value(IN_PORT_OXM), Some(PortNo::LOCAL.into()));
    assert_eq!(
        (view.value(ETH_SRC), view.value(ETH_DST)),
        (Some(MAC), None)
    );
    assert_eq!(
        (view.value(IP_SRC), view.value(TUN_IPV6_SRC)),
        (Some(V4), Some(V6))
    );
    assert_eq!(
        (view.value(DL_VLAN), view.value(DL_VLAN_PCP)),
        (Some(5), Some(3))
    );
    assert_eq!(
        (view.value(VLAN_VID), view.value(VLAN_TCI)),
        (Some(0x1005), Some(0x7005))
    );
    assert_eq!(
        (view.value(NW_TOS), view.value(IP_DSCP)),
        (Some(8), Some(2))
    );
    assert_eq!((view.value(REG0), view.value(REG1)), (None, Some(7)));
    assert_eq!(
        (view.value(XREG1), view.value(XREG2)),
        (Some(8 << 32), None)
    );
    assert_eq!(view.value(XXREG0), Some(7 << 64 | 8 << 32));
    assert_eq!(view.value(XXREG7), Some(9));
    assert_eq!(
        (view.value(METADATA), view.value(CT_LABEL)),
        (Some(0x10), Some(1))
    );
    assert_eq!(view.value(TUN_METADATA0), Some(vec![1, 2]));
    assert_eq!(parse("vlan_tci=0").view().value(DL_VLAN), None);

    // These are a 16-bit `in_port`, and an `xreg0` of which only the lower half is matched.
    let fields = hex("00000002fffe80010110000000000000000700000000ffffffff");
    let view = MatchView::new(&fields).unwrap();
    assert_eq!(view.value(IN_PORT_OXM), Some(PortNo::LOCAL.into()));
    assert_eq!((view.value(REG0), view.value(REG1)), (None, Some(7)));
}

#[test]
fn a_packet_in_gives_its_values_in_every_version() {
    let sandbox = switch();
    let flow = "actions=load:7->reg1[],controller";
    sandbox.ofctl(["add-flow", BRIDGE, flow]).unwrap();
    for version in [V1_3, V1_4, V1_5] {
        let mut connection = Connection::open_in(&sandbox, version);
        let listen = Message::SetConfig(SwitchConfig::new(0, 128));
        connection.tell(listen).unwrap();
        let packet = "ffffffffffff0200000000011234";
        sandbox
            .appctl(["netdev-dummy/receive", "p2", packet])
            .unwrap();
        let received = connection.receive();
        let Ok(Message::PacketIn(packet)) = received.decode() else {
            panic!("{received:?}");
        };
        let fields = packet.metadata();
        assert_eq!(fields.value(IN_PORT), Some(PortNo::new(2).into()));
        assert_eq!((fields.value(REG0), fields.value(REG1)), (None, Some(7)));
        assert_eq!(fields.value(XREG0), Some(7));
    }
}

#[test]
fn built_groups_and_meters_are_what_ofctl_installs() {
    let switch = Switch::empty();
    for (name, number) in [("p1", 1), ("p2", 2)] {
        switch.add_port(name, number);
    }
    let mut group = Group::select(1)
        .bucket(to("p1").weight(2).watch_port(Port::named("p1")))
        .bucket(to("p2"))
        .build()
        .unwrap();
    assert_eq!(group.link(resolve), Link::Complete);
    let actions: ofproto::Actions = "output:1".parse().unwrap();
    let buckets = [Bucket::new(actions.view()).unwrap()];
    let typed = GroupView::new(2, GroupType::Select, Entries::new(&buckets));
    let meter = Meter::kbps(1, 1000).burst(100).stats().build().unwrap();

    let ofctl = |verb, text| switch.ofctl_in(V1_3, &[verb, BRIDGE, text]);
    let dump = || {
        let dumps =
            ["dump-groups", "dump-meters"].map(|verb| switch.ofctl_in(V1_3, &[verb, BRIDGE]));
        let mut lines: Vec<String> = dumps.concat().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    ofctl(
        "add-group",
        "group_id=1,type=select,bucket=weight:2,watch_port:1,1,bucket=2",
    );
    ofctl("add-group", "group_id=2,type=select,bucket=1");
    ofctl(
        "add-meter",
        "meter=1,kbps,burst,stats,bands=type=drop,rate=1000,burst_size=100",
    );
    let witness = dump();

    for version in [V1_3, V1_4, V1_5] {
        ofctl("del-groups", "group_id=all");
        ofctl("del-meters", "meter=all");
        assert_ne!(dump(), witness);
        let mut connection = Connection::open_in(&switch.sandbox, version);
        for message in [
            Message::GroupMod(GroupMod::add(&group)),
            Message::GroupMod(GroupMod::add(typed)),
            Message::MeterMod(MeterMod::add(&meter)),
        ] {
            connection.tell(message).unwrap();
        }
        assert_eq!(dump(), witness, "{version}");
    }
}
