//! A number out of range is refused, and never cut down to one that fits.

use ofproto::Ruleset;
use ofproto::field::Field;
use testkit::command::Lab;

/// Each line with `@` for a number, and the largest that it takes.
const LARGEST: &[(&str, u128)] = &[
    ("table=@,actions=drop", 253),
    ("priority=@,actions=drop", U16),
    ("cookie=@,actions=drop", U64 - 1),
    ("idle_timeout=@,actions=drop", U16),
    ("hard_timeout=@,actions=drop", U16),
    ("importance=@,actions=drop", U16),
    ("delete out_group=@", U32),
    ("ip,nw_dst=10.0.0.@,actions=drop", U8),
    ("ip,nw_dst=10.0.0.0/@,actions=drop", 32),
    ("ipv6,ipv6_dst=::/@,actions=drop", 128),
    ("packet_type=(1,@),actions=drop", U16),
    ("reg0[@]=1,actions=drop", 31),
    ("reg0[0..@]=1,actions=drop", 31),
    ("reg0[0..3]=@,actions=drop", 15),
    ("in_port=@,actions=drop", U16),
    ("actions=@", PORT),
    ("actions=output:@", PORT),
    ("actions=output(port=1,max_len=@)", U32),
    ("actions=enqueue:1:@", U32),
    ("actions=set_queue:@", U32),
    ("actions=group:@", U32),
    ("actions=meter:@", 0xffff_0000),
    ("actions=goto_table:@", 253),
    ("actions=resubmit(1,@)", U8),
    ("actions=resubmit:@", U16),
    ("actions=write_metadata:@", U64),
    ("actions=write_metadata:1/@", U64),
    ("actions=controller:@", U16),
    ("actions=controller(max_len=@)", U16),
    ("actions=controller(id=@)", U16),
    ("actions=controller(meter_id=@)", U32),
    ("actions=mod_vlan_vid:@", 4095),
    ("actions=mod_vlan_pcp:@", 7),
    ("actions=set_tunnel:@", U64),
    ("actions=set_tunnel64:@", U64),
    ("actions=load:@->reg0[4..7]", 15),
    ("actions=check_pkt_larger(@)->reg0[0]", U16),
    ("actions=conjunction(@,1/2)", U32),
    ("actions=conjunction(1,@/64)", 64),
    ("actions=conjunction(1,1/@)", 64),
    ("actions=multipath(eth_src,@,hrw,1,0,reg0[])", U16),
    ("actions=multipath(eth_src,0,hrw,@,0,reg0[])", U16 + 1),
    ("actions=multipath(eth_src,0,iter_hash,1,@,reg0[])", U32),
    ("actions=bundle(eth_src,@,hrw,ofport,members:1)", U16),
    ("actions=bundle(eth_src,0,hrw,ofport,members:@)", U16),
    ("actions=sample(probability=@)", U16),
    ("actions=sample(probability=1,collector_set_id=@)", U32),
    ("actions=sample(probability=1,obs_domain_id=@)", U32),
    ("actions=sample(probability=1,obs_point_id=@)", U32),
    ("actions=sample(probability=1,sampling_port=@)", U16),
    ("actions=learn(table=@)", 254),
    ("actions=learn(priority=@)", U16),
    ("actions=learn(cookie=@)", U64),
    ("actions=learn(limit=@)", U32),
    ("actions=learn(idle_timeout=@)", U16),
    ("actions=learn(hard_timeout=@)", U16),
    ("actions=learn(fin_idle_timeout=@)", U16),
    ("actions=learn(fin_hard_timeout=@)", U16),
    ("actions=learn(reg0[0..3]=@)", 15),
    ("actions=learn(load:@->reg0[0..3])", 15),
    ("actions=encap(nsh(md_type=@))", 2),
    ("actions=encap(nsh(md_type=2,tlv(@,1,0x01020304)))", U16),
    ("actions=encap(nsh(md_type=2,tlv(1,@,0x01020304)))", U8),
    ("actions=decap(packet_type(ns=@,type=0))", 4),
    ("actions=decap(packet_type(ns=1,type=@))", U16),
    ("mpls,actions=pop_mpls:@", U16),
    ("mpls,actions=set_mpls_label:@", 0xf_ffff),
    ("mpls,actions=set_mpls_tc:@", 7),
    ("mpls,actions=set_mpls_ttl:@", U8),
    ("ip,actions=mod_nw_tos:@", 252),
    ("ip,actions=mod_nw_ecn:@", 3),
    ("ip,actions=mod_nw_ttl:@", U8),
    ("ip,actions=dec_ttl(@)", U16),
    ("ip,actions=ct(zone=@)", U16),
    ("ip,actions=ct(table=@)", 254),
    ("ip,actions=ct(commit,nat(src=10.0.0.1:@))", U16),
    ("ip,actions=ct(commit,nat(src=10.0.0.1:1-@))", U16),
    ("ip,actions=ct(commit,exec(set_field:@->ct_mark))", U32),
    ("tcp,actions=mod_tp_src:@", U16),
    ("tcp,actions=mod_tp_dst:@", U16),
    ("tcp,actions=fin_timeout(idle_timeout=@)", U16),
    ("tcp,actions=fin_timeout(hard_timeout=@)", U16),
    ("group_id=@,type=all", GROUP),
    ("group_id=1,type=select,bucket=weight:@,output:1", U16),
    ("group_id=1,type=all,bucket=bucket_id:@,output:1", U32),
    ("group_id=1,type=ff,bucket=watch_port:@,output:1", PORT),
    ("group_id=1,type=ff,bucket=watch_group:@,output:1", GROUP),
    (
        "group_id=1,type=select,selection_method=hash,selection_method_param=@",
        U64,
    ),
    ("meter=@,kbps,bands=type=drop,rate=1", 0xffff_0000),
    ("meter=1,kbps,bands=type=drop,rate=@", U32),
    (
        "meter=1,kbps,burst,bands=type=drop,rate=1,burst_size=@",
        U32,
    ),
    (
        "meter=1,kbps,bands=type=dscp_remark,rate=1,prec_level=@",
        U8,
    ),
    ("{class=@,type=1,len=4}->tun_metadata0", U16),
    ("{class=1,type=@,len=4}->tun_metadata0", U8),
    ("{class=1,type=1,len=@}->tun_metadata0", 124),
    ("{class=1,type=1,len=4}->tun_metadata@", 63),
];
const U8: u128 = 0xff;
const U16: u128 = 0xffff;
const U32: u128 = 0xffff_ffff;
const U64: u128 = u64::MAX as u128;
const PORT: u128 = 0xfeff;
const GROUP: u128 = 0xffff_ff00;
/// 2^128 + 4.
const WRAPS_TO_4: &str = "340282366920938463463374607431768211460";

fn parses(template: &str, number: &str) -> bool {
    template.replace('@', number).parse::<Ruleset>().is_ok()
}

/// Numbers above `largest`: the next, and those that a cast would turn into `valid`.
fn beyond(largest: u128, valid: u128) -> Vec<String> {
    let wrapped = (0..128)
        .map(|bit| (1 << bit) | valid)
        .filter(|&number| number > largest);
    let numbers = largest.checked_add(1).into_iter().chain(wrapped);
    let mut texts: Vec<String> = numbers.map(|number| number.to_string()).collect();
    texts.extend([WRAPS_TO_4.to_owned(), "9".repeat(400), "-2".to_owned()]);
    texts
}

#[test]
fn every_key_and_argument_takes_its_largest_value_and_nothing_above() {
    let mut wrong = Vec::new();
    for &(template, largest) in LARGEST {
        if !parses(template, &largest.to_string()) {
            wrong.push(format!("{template} refuses {largest}"));
        }
        // A table's number is a byte, whose last two values name the hidden table and "any".
        let is_reserved = |number: &str| largest == 253 && matches!(number, "254" | "255");
        let numbers = [beyond(largest, largest), beyond(largest, 4)].concat();
        let taken = numbers.iter().filter(|number| !is_reserved(number));
        let taken = taken.filter(|number| parses(template, number)).take(3);
        wrong.extend(taken.map(|number| format!("{template} takes {number}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// One of these meets the prerequisites of any field.
const PREREQUISITES: [&str; 14] = [
    "",
    "dl_vlan=1",
    "mpls",
    "ip",
    "ipv6",
    "tcp",
    "udp",
    "sctp",
    "icmp",
    "arp",
    "dl_type=0x894f",
    "icmp6,icmp_type=135,icmp_code=0",
    "icmp6,icmp_type=136,icmp_code=0",
    "tcp,ct_state=+trk+est",
];

/// Ways to give a field, `%`, a number.
const USES: [&str; 5] = [
    "%=@,actions=drop",
    "%[]=@,actions=drop",
    "actions=set_field:@->%",
    "actions=load:@->%[]",
    "actions=learn(%=@)",
];

#[test]
fn no_field_takes_a_number_wider_than_itself() {
    let (mut wrong, mut tried) = (Vec::new(), 0);
    for field in Field::all() {
        let bits = match field.name() {
            // The bit above the VLAN says that there is a tag.
            "vlan_vid" => 13,
            _ => u32::from(field.bits()),
        };
        let numbers = match 1_u128.checked_shl(bits) {
            Some(first) => beyond(first - 1, 0),
            None => vec![format!("0x1{}", "0".repeat(bits as usize / 4))],
        };
        // Every width that a cast could have, and the few just past the field.
        let numbers: Vec<&String> = (numbers.iter().enumerate())
            .filter(|(at, _)| *at < 6 || (at + bits as usize) % 8 == 1 || at + 3 >= numbers.len())
            .map(|(_, number)| number)
            .collect();
        // As in ovs-ofctl, a mask may be as wide as the field is on the wire.
        let wide_mask = format!("%=0/0x1{},actions=drop", "00".repeat(field.bytes()));
        let masked =
            PREREQUISITES.map(|on| format!("{on},{}", wide_mask.replace('%', field.name())));
        wrong.extend(masked.into_iter().filter(|line| parses(line, "")));
        for usage in USES {
            let templates =
                PREREQUISITES.map(|on| format!("{on},{}", usage.replace('%', field.name())));
            let Some(template) = templates.iter().find(|template| parses(template, "0")) else {
                continue;
            };
            tried += 1;
            let taken = numbers
                .iter()
                .filter(|number| parses(template, number))
                .take(2);
            wrong.extend(taken.map(|number| format!("{template} takes {number}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(tried > 3 * Field::all().count(), "only {tried}");
}

#[test]
fn an_overlay_takes_each_numbers_largest_value_and_nothing_above() {
    use flow_programmer::overlay::OverlayFile;
    let network = |kind: &str, segment: &str, vlan: &str| {
        format!(
            r#""networks"={{"a"={{"network_type"="{kind}","segment_id"={segment},"local_vlan"={vlan}}}}}"#
        )
    };
    for (template, largest) in [
        (network("vxlan", "@", "1"), 0xff_ffff),
        (network("geneve", "@", "1"), 0xff_ffff),
        (network("gre", "@", "1"), U32),
        (network("gre", "1", "@"), 4094),
        (r#""tunnels"={"vxlan_udp_port"=@}"#.to_owned(), U16),
        (r#""tunnels"={"tos"=@}"#.to_owned(), 252),
    ] {
        let verdicts = |number: &str| {
            [number.to_owned(), format!("\"{number}\"")].map(|number| {
                let toml = format!(
                    "\"local_ip\"=\"192.0.2.1\"\n{}",
                    template.replace('@', &number)
                );
                let json = format!("{{{}}}", toml.replace('=', ":").replace('\n', ","));
                [
                    OverlayFile::from_toml(&toml, &[]).is_ok(),
                    OverlayFile::from_json(&json, &[]).is_ok(),
                ]
            })
        };
        assert_eq!(verdicts(&largest.to_string()), [[true; 2]; 2], "{template}");
        for number in beyond(largest, 4).iter().map(String::as_str).chain(["4.5"]) {
            assert_eq!(
                verdicts(number),
                [[false; 2]; 2],
                "{template} with {number}"
            );
        }
    }
}

#[test]
fn the_refusal_gives_the_place_and_the_range_and_changes_nothing() {
    let lab = Lab::new();
    lab.write("bad.flows", &["dl_vlan=5000,actions=drop"]);
    let applied = lab.flow_sync("apply br0 main.flows bad.flows");
    applied.fails_with("bad.flows:1:9").fails_with("4095");
    lab.assert_flows(&[""; 0]);
}
