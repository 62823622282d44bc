//! Flows that use every action, and flows that no switch takes.

use ofproto::Flow;
use ofproto::field::Field;

use super::fields::is_recent;

/// A match, and lists of actions to try with it.
pub const ACCEPTED: &[(&str, &[&str])] = &[
    ("", OUTPUTS),
    ("", WRITES),
    ("", CONTROL),
    ("", LEARNING),
    ("", INSTRUCTIONS),
    (
        "",
        &[
            "push_vlan:0x8100",
            "push_vlan:0x88a8,push_vlan:0x8100,pop_vlan,pop_vlan",
            "push_vlan:0x8100,set_field:4101->vlan_vid,set_field:3->vlan_pcp",
            "mod_vlan_vid:5,mod_vlan_pcp:2,strip_vlan",
            "mod_vlan_pcp:7",
            "set_field:0x1005->vlan_tci,pop_vlan",
            "load:1->vlan_tci[12],mod_vlan_vid:1",
            "clone(push_vlan:0x8100),mod_vlan_vid:4095",
            "push_mpls:0x8847,set_mpls_label(1048575),set_mpls_tc:7,set_mpls_ttl(9),dec_mpls_ttl",
            "push_mpls:0x8848,pop_mpls:0x0800,dec_ttl",
            "encap(nsh),dec_nsh_ttl,encap(ethernet)",
            "encap(nsh(md_type=1)),set_field:5->nsh_spi,load:3->nsh_c1[4..9],load:7->nsh_spi[]",
            "encap(nsh(md_type=2,tlv(0x1000,10,0x00345678),tlv(0x2,1,0x110203040506070809)))",
            "encap(nsh),move:nsh_c1[]->nsh_c2[],push:nsh_si[],pop:nsh_si[],output:nsh_c3[0..15]",
            "encap(nsh),set_field:0x10/0xf3->nsh_c4,load:9->nsh_c4[]",
            "encap(nsh(md_type=2,tlv(0x1,2,0x0102))),load:1->nsh_si[0..3]",
            "encap(mpls),set_mpls_label:3",
            "encap(mpls_mc)",
            "decap(),decap,decap(packet_type(ns=1,type=0x800))",
            "decap(packet_type(ns=0,type=0))",
        ],
    ),
    (
        "dl_vlan=1",
        &[
            "pop_vlan",
            "strip_vlan",
            "mod_vlan_vid:2",
            "set_vlan_vid:2",
            "set_vlan_pcp:1",
            "pop_vlan,mod_vlan_vid:0",
            "set_field:0x1005/0x100f->vlan_vid",
            "load:5->vlan_vid[]",
        ],
    ),
    (
        "ip",
        &[
            "mod_nw_src:10.0.0.1,mod_nw_dst:10.0.0.2,mod_nw_tos:184,mod_nw_ecn:3",
            "mod_nw_ttl:9,set_nw_ttl:0,dec_ttl,dec_ttl(),dec_ttl(0),dec_ttl(1, 2,3,4,5)",
            "set_field:10.1.0.0/16->nw_dst,set_field:32->nw_tos",
            "decap(),dec_ttl,encap(ethernet),mod_dl_src:0:1:2:3:4:5",
            "ct",
            "ct()",
            "ct_clear",
            "ct(table=0)",
            "ct(zone=0x10,table=254)",
            "ct(commit,force,zone=reg0[16..31])",
            "ct(commit,zone=ct_zone)",
            "ct(nat,table=1)",
            "ct(nat(src),commit)",
            "ct(commit,nat(dst=10.0.0.1))",
            "ct(commit,nat(dst=10.0.0.1-10.0.0.1:80-80))",
            "ct(commit,nat(src=10.0.0.1-10.0.0.9:1-1023,persistent,hash))",
            "ct(commit,nat(src=10.0.0.1:0,random))",
            "ct(commit,nat(src=0.0.0.0,random))",
            "ct(commit,exec(set_field:1->ct_mark,move:reg0[]->ct_label[96..127]),nat(src))",
            "ct(commit,exec(set_field:0x50/0xf5->ct_mark),exec(nat(dst=1.2.3.4)))",
            "ct(commit,exec(load:0x0102030405060708090a0b0c0d0e0f10->ct_label[]))",
            "ct(commit,exec(set_field:0x1/0xffffffffffffffffff->ct_label))",
            "ct(commit,exec(drop))",
            "ct(commit,zone=reg0[0..15],exec(move:tcp_src[]->ct_mark[0..15]))",
            "write_actions(ct(commit,exec(set_field:1->ct_mark)),ct_clear)",
        ],
    ),
    (
        "ipv6",
        &[
            "ct(commit,nat(src=fe80::1))",
            "ct(commit,nat(src=fe80::1-fe80::9,random))",
            "ct(commit,nat(dst=[fe80::1]-[fe80::9]:80-90))",
            "ct(commit,nat(dst=[::1]))",
            "set_field:2001:db8::/100->ipv6_dst,mod_nw_tos:4,dec_ttl",
        ],
    ),
    (
        "tcp",
        &[
            "mod_tp_src:1,mod_tp_dst:0x50",
            "ct(commit,alg=ftp)",
            "fin_timeout",
            "fin_timeout(idle_timeout=1,hard_timeout=2)",
            "move:tcp_flags[]->reg0[0..11]",
            "learn(eth_type=0x800,nw_proto=6,tcp_src=tcp_dst,ip_dst=1.2.3.4,load:tcp_src->tcp_dst)",
        ],
    ),
    ("udp6", &["mod_tp_src:1,mod_tp_dst:2", "ct(alg=tftp)"]),
    ("sctp", &["mod_tp_src:1,mod_tp_dst:2"]),
    (
        "ip,ct_state=+trk+est",
        &["resubmit(,1,ct)", "resubmit(1,,ct)", "push:ct_nw_src[]"],
    ),
];

const OUTPUTS: &[&str] = &[
    "drop",
    "",
    "1",
    "p1",
    "\"p2\"",
    "65533",
    "output:0",
    "output:65279",
    "OUTPUT=p3",
    "output(2)",
    "output:\"p1\"",
    "normal,FLOOD,All,in_port,local,table",
    "output:in_port",
    "output:controller",
    "output:reg0",
    "output_reg:NXM_NX_REG1[3..18]",
    "output:OXM_OF_IN_PORT[]",
    "output(port=p1,max_len=14)",
    "output(max_len=100000,port=local)",
    "enqueue:1:2",
    "enqueue(p2,3)",
    "enqueue:1q2",
    "enqueue:local:0",
    "set_queue:7,1,pop_queue",
    "group:1",
    "controller",
    "CONTROLLER:128",
    "controller:0",
    "controller(max_len=9)",
    "controller(id=1)",
    "controller(reason=action)",
    "controller(reason=no_match)",
    "controller(reason=invalid_ttl)",
    "controller(reason=action_set),controller(reason=group),controller(reason=packet_out)",
    "controller(pause)",
    "controller(userdata=)",
    "controller(userdata=01.02.03.04)",
    "controller(max_len=1,id=2,reason=no_match,userdata=0102030405,pause,meter_id=1)",
    "bundle(eth_src,0,hrw,ofport,members:)",
    "bundle(symmetric_l4, 7, active_backup, ofport, slaves:[p1,2, none,LOCAL,p3])",
    "bundle_load(symmetric_l3l4+udp,65535,hrw,ofport,reg0[8..23],members:1,p2,3,4)",
    "multipath(symmetric_l3l4,50,modulo_n,1,0,reg0[])",
    "multipath(nw_src,0,hash_threshold,65536,0,reg1[16..31])",
    "multipath(nw_dst, 1, hrw, 4, 0, metadata[62..63])",
    "multipath(symmetric_l3,1,iter_hash,3,64,reg0[0..1])",
];

const WRITES: &[&str] = &[
    "mod_dl_src:fa:16:3e:00:00:01,mod_dl_dst:ff:ff:ff:ff:ff:ff",
    "set_tunnel:5,set_tunnel:0x100000000,set_tunnel64:5",
    "set_field:p2->in_port",
    "set_field:ANY->in_port",
    "load:0->in_port[]",
    "load:1->in_port_oxm[]",
    "set_field:0x12345678/0xff00f00f->reg0",
    "set_field:5/0xffffffff->reg1",
    "set_field:0/0->reg1",
    "set_field:01:00:00:00:00:00/01:00:00:00:00:00->eth_dst",
    "set_field:+oam->tun_flags",
    "load:0xffffffffffffffff->OXM_OF_METADATA[]",
    "load:1->xxreg1[127]",
    "load:7->reg3",
    "load:0x123456789abcdef0123->xxreg0[20..99]",
    "set_field:0->tun_metadata0",
    "set_field:0x0102->tun_metadata0",
    "load:5->tun_metadata0[]",
    "load:5->tun_metadata0[0..31]",
    "clone(load:5->tun_metadata0[0..31],p1),p2",
    "load:5->tun_metadata0[0..15]",
    "set_field:0x10/0x31->tun_metadata0",
    "load:0x0102030405060708090a0b0c0d0e0f1011->tun_metadata1[9..150]",
    "move:OXM_OF_ETH_SRC[]->OXM_OF_ETH_DST[]",
    "move:xxreg0[]->xxreg1[]",
    "move:reg0[3]->metadata[60]",
    "move:tun_metadata0[16..30]->reg14[0..14]",
    "push:reg0[1..7],pop:xreg7[9..15]",
    "push:tun_metadata0[0..7]",
    "pop:ct_mark",
    "delete_field:tun_metadata1",
    "check_pkt_larger(1500)->reg0[3]",
    "check_pkt_larger:0->xxreg3[127]",
];

const CONTROL: &[&str] = &[
    "resubmit:1",
    "resubmit:p2",
    "resubmit(,0)",
    "resubmit(p3,254)",
    "resubmit(local,010)",
    "resubmit(in_port,3)",
    "resubmit(1,255)",
    "resubmit(, 4)",
    "clone()",
    "clone(drop)",
    "clone(p1,clone(resubmit(p2,1),group:1),exit),p3",
    "conjunction(1,1/2)",
    "conjunction(0xffffffff, 64/64),note:01,conjunction(2,2/3)",
    "exit",
    "debug_recirc",
    "debug_slow",
    "note:",
    "note:01.02.03.04.05.06",
    "note(01 02 0304.05 06 07)",
    "sample(probability=1)",
    "sample(probability=65535,collector_set_id=1,obs_domain_id=2,obs_point_id=3,sampling_port=p1)",
    "sample(probability=2,ingress)",
    "sample(probability=2,sampling_port=2,egress)",
    "sample(probability=2,sampling_port=none)",
];

const LEARNING: &[&str] = &[
    "learn()",
    "learn(table=20,hard_timeout=300,priority=1,cookie=0x5eed,NXM_OF_VLAN_TCI[0..11],\
     NXM_OF_ETH_DST[]=NXM_OF_ETH_SRC[],load:0->NXM_OF_VLAN_TCI[],\
     load:NXM_NX_TUN_ID[]->NXM_NX_TUN_ID[],output:OXM_OF_IN_PORT[])",
    "learn(idle_timeout=1,fin_idle_timeout=2,fin_hard_timeout=3,send_flow_rem,delete_learned)",
    "learn(limit=10)",
    "learn(result_dst=reg0[5],reg1)",
    "learn(limit=0,priority=010)",
    "learn(in_port=p2,reg0[0..2]=5,reg1[8..31]=0xabcdef,dl_dst=00:11:22:33:44:55)",
    "learn(in_port_oxm=p3)",
    "learn(in_port=LOCAL)",
    "learn(reg0[0..15]=in_port)",
    "learn(vlan_vid=0x1005)",
    "learn(ct_state=trk|est)",
    "learn(eth_type=0x800,ip_frag=first)",
    "learn(eth_type=0x86dd,ipv6_dst=::1,load:0x0102030405060708090a->xxreg0[1..100])",
    "learn(tun_metadata0[0..7]=1,load:tun_metadata0[0..7]->tun_metadata1[8..15])",
];

const INSTRUCTIONS: &[&str] = &[
    "meter:1",
    "clear_actions",
    "goto_table:1",
    "goto_table:253",
    "write_actions()",
    "write_metadata:5",
    "write_metadata:0x1234/0xff",
    "write_actions(drop)",
    "write_actions(p1,group:1,set_queue:1,pop_vlan,dec_ttl,strip_vlan,controller,resubmit(,3))",
    "write_actions(mod_vlan_vid:3,load:1->reg0[],move:reg0[]->reg1[],encap(nsh),decap)",
    "meter:1,1,p2,clear_actions,write_actions(p3),write_metadata:1/1,goto_table:9",
];

/// Flows that OpenFlow 1.0 takes, and that later versions refuse or spell otherwise.
pub const LEGACY: &[&str] = &[
    "in_port=1,actions=mod_vlan_vid:5,2",
    "actions=mod_vlan_pcp:3,mod_vlan_vid:5,2,strip_vlan,3,mod_vlan_vid:0",
    "actions=strip_vlan,2",
    "actions=strip_vlan,strip_vlan",
    "dl_vlan=1,actions=mod_vlan_vid:5,strip_vlan,mod_vlan_pcp:1",
    "dl_vlan=0xffff,actions=mod_vlan_vid:5",
    "vlan_tci=0x6000/0xe000,actions=mod_vlan_vid:5",
    "vlan_tci=0x3000/0x3000,actions=mod_vlan_vid:5",
    "actions=dec_ttl,2",
    "actions=dec_ttl(1,2)",
    "actions=mod_tp_src:1,mod_tp_dst:80",
    "ip,actions=mod_tp_dst:80",
    "icmp,actions=mod_tp_dst:80",
    "udp,actions=mod_tp_src:1,mod_tp_dst:80",
    "sctp,actions=mod_tp_src:1,mod_tp_dst:80",
    "tcp,ip_frag=later,actions=mod_tp_dst:80",
    "actions=mod_nw_src:10.0.0.1,mod_nw_dst:10.0.0.2,mod_nw_tos:8",
    "arp,actions=mod_nw_src:10.0.0.1",
    "ipv6,actions=mod_nw_dst:10.0.0.1",
    "actions=set_mpls_ttl:3,dec_mpls_ttl,set_mpls_label:4,set_mpls_tc:5",
    "actions=pop_mpls:0x800,mod_nw_src:10.0.0.1",
    "tcp,actions=push_mpls:0x8847,mod_tp_dst:1",
    "actions=set_tunnel:5",
    "actions=set_tunnel64:5",
    "actions=set_tunnel:0x100000000",
    "actions=enqueue:1:2,enqueue:local:3,enqueue:in_port:4",
    "actions=set_queue:2,1,pop_queue",
    "actions=set_queue:2,controller,pop_queue",
    "actions=clone(mod_vlan_vid:5,dec_ttl,clone(strip_vlan,enqueue:1:2),2),mod_vlan_vid:6",
    "actions=fin_timeout(idle_timeout=1)",
    "actions=strip_vlan,write_metadata:1/1",
    "cookie=5,idle_timeout=600,hard_timeout=700,actions=strip_vlan,group:1,goto_table:3",
];

/// Flows that `ovs-ofctl` or the switch refuses, each with words that our error must have.
pub const REFUSED: &[(&str, &str)] = &[
    ("actions=pop_vlna", "did you mean `pop_vlan`"),
    ("actions=norml", "`output:norml`"),
    ("actions=frobnicate:1", "unknown action"),
    ("actions=drop,1", "remove it"),
    ("actions=output:none", "NORMAL"),
    ("actions=output:70000", "65279"),
    ("actions=output(port=normal,max_len=99)", "IN_PORT or LOCAL"),
    ("actions=output(port=1,max_len=13)", "14 bytes"),
    ("actions=enqueue:1", "enqueue:PORT:QUEUE"),
    ("actions=controller(reason=bored)", "invalid_ttl"),
    ("actions=controller(userdata=1)", "00.1f"),
    ("actions=pop_vlan", "vlan_tci=0x1000/0x1000"),
    (
        "dl_vlan=1,actions=pop_vlan,pop_vlan",
        "vlan_tci=0x1000/0x1000",
    ),
    (
        "dl_vlan=1,actions=load:0->vlan_tci[0..11],pop_vlan",
        "vlan_tci=0x1000/0x1000",
    ),
    (
        "dl_vlan=1,actions=push_vlan:0x8100,push_vlan:0x8100",
        "pop one first",
    ),
    ("actions=push_vlan:0x800", "0x8100"),
    ("actions=set_vlan_vid:1", "push one"),
    ("actions=mod_vlan_vid:4096", "4095"),
    ("dl_vlan=1,actions=set_field:5->vlan_vid", "4101"),
    ("dl_vlan=1,actions=decap,set_field:1->vlan_pcp", "VLAN tag"),
    ("actions=push_mpls:0x800", "0x8847"),
    ("actions=pop_mpls:0x800", "add `mpls`"),
    ("actions=dec_ttl", "add `ip`"),
    ("ip,actions=push_mpls:0x8847,dec_ttl", "add `ip`"),
    ("actions=dec_nsh_ttl", "0x894f"),
    ("actions=mod_nw_src:1.2.3.4", "add `ip`"),
    ("ip,actions=mod_nw_tos:1", "multiple of 4"),
    ("ip,actions=mod_tp_dst:1", "match `tcp`"),
    ("actions=set_field:0x800->eth_type", "read-only"),
    ("actions=set_field:1->in_port_oxm", "write in_port"),
    ("actions=set_field:1->reg0[3]", "`load`"),
    ("actions=set_field:1", "VALUE->FIELD"),
    ("actions=load:1->ct_zone[]", "read-only"),
    ("actions=load:4->reg0[0..1]", "largest value is 3"),
    ("actions=load:reg1[]->reg0[]", "`move`"),
    ("actions=move:reg0[]->eth_dst[]", "[0..31]"),
    ("actions=move:ip_src[]->reg0[]", "add `ip`"),
    ("actions=pop:eth_type[]", "read-only"),
    ("actions=delete_field:reg0", "tun_metadata"),
    ("actions=decap,mod_dl_src:0:0:0:0:0:1", "packet_type"),
    ("actions=encap(gre)", "mpls_mc"),
    ("actions=encap(ethernet(md_type=1))", "remove them"),
    ("actions=encap(nsh(md_type=3))", "1 or 2"),
    ("actions=decap(packet_type(ns=5,type=1))", "the last is 4"),
    ("actions=ct", "add `ip`"),
    ("ip,actions=ct(force)", "add `commit`"),
    ("ip,actions=ct(comit)", "did you mean `commit`"),
    ("ip,actions=ct(table=255)", "lower number"),
    ("ip,actions=ct(zone=reg0)", "[0..15]"),
    ("ip,actions=ct(alg=ftp)", "add `tcp`"),
    ("ip,ct_state=+inv+trk,actions=ct(commit)", "remove `commit`"),
    ("ip,actions=ct(nat(src))", "add `commit`"),
    ("ip,actions=ct(exec(set_field:1->ct_mark))", "add `commit`"),
    ("ip,actions=ct(commit,exec(1))", "out of `ct`"),
    ("ip,actions=ct(commit,nat(hash))", "`src` or `dst`"),
    ("ip,actions=ct(commit,nat(src=::1))", "add `ipv6`"),
    (
        "ip,actions=ct(commit,nat(src=1.0.0.2-1.0.0.1))",
        "lower end first",
    ),
    ("ip,actions=ct(commit,nat(src=0.0.0.0:80))", "first address"),
    ("ip,actions=ct(commit,nat(src,hash,random))", "remove one"),
    ("ip,actions=nat", "inside `ct`"),
    ("ip,actions=set_field:1->ct_mark", "inside `ct`"),
    ("ip,actions=resubmit(,1,ct)", "ct_state"),
    ("actions=resubmit(,)", "resubmit(,TABLE)"),
    ("actions=resubmit(,256)", "255"),
    ("actions=conjunction(1,3/2)", "from 1 to 2"),
    ("actions=conjunction(1,1/1)", "2 to 64"),
    ("actions=conjunction(1,1/2),1", "conj_id"),
    ("actions=conjunction(1,1/2),goto_table:1", "conj_id"),
    ("actions=learn(table=255)", "lower number"),
    ("actions=learn(tabel=1)", "did you mean `table`"),
    ("ip,actions=learn(ip_src)", "eth_type=0x800"),
    ("actions=learn(eth_type=0x800,ip_src)", "add `ip`"),
    ("actions=learn(reg0=1/1)", "range of bits"),
    ("actions=learn(result_dst=reg0)", "reg0[0]"),
    ("actions=learn(load:1->eth_type[])", "read-only"),
    ("actions=learn(nsh_c1=1)", "register"),
    ("actions=fin_timeout(idle_timeout=1)", "add `tcp`"),
    (
        "actions=bundle(eth_src,0,hrw,ofport,members:controller)",
        "remove it",
    ),
    (
        "actions=bundle_load(eth_src,0,hrw,ofport,reg0[0..7],members:1)",
        "16 bits",
    ),
    ("actions=bundle(eth_src,0,hrw)", "members:PORT"),
    ("actions=multipath(eth_src,0,hrw,5,0,reg0[0..1])", "1 to 4"),
    ("actions=sample(obs_point_id=1)", "probability=N"),
    ("actions=check_pkt_larger(1)->reg0", "reg0[0]"),
    ("table=5,actions=goto_table:5", "resubmit(,5)"),
    (
        "actions=goto_table:1,1",
        "actions must come before goto_table",
    ),
    (
        "actions=goto_table:1,meter:1",
        "must come before goto_table",
    ),
    ("actions=goto_table:1,goto_table:2", "only one"),
    ("actions=meter:0", "from 1"),
    ("actions=apply_actions(1)", "directly"),
    ("actions=clone(goto_table:1)", "resubmit"),
    ("actions=write_actions(note:00)", "out of `write_actions`"),
    (
        "actions=write_actions(enqueue:1:1)",
        "out of `write_actions`",
    ),
    (
        "packet_type=(1,0x800),actions=write_actions(push_mpls:0x8847,set_mpls_tc:1)",
        "add `mpls`",
    ),
    ("actions=write_actions(mod_nw_src:1.2.3.4)", "add `ip`"),
];

/// Each accepted case as a whole flow, with priorities that rise from 0.
pub fn accepted_lines() -> Vec<String> {
    let cases = ACCEPTED
        .iter()
        .flat_map(|(on, all)| all.iter().map(move |each| (on, each)));
    let line = |(priority, (on, actions))| format!("priority={priority},{on},actions={actions}");
    cases.enumerate().map(line).collect()
}

/// Flows that read and write every field, with priorities that rise from 0.
pub fn field_lines() -> Vec<String> {
    let matches = [
        "tcp,dl_vlan=1,ct_state=+trk+est",
        "udp6,ct_state=+trk+est",
        "sctp",
        "icmp",
        "arp",
        "mpls",
        "icmp6,icmp_type=135",
        "icmp6,icmp_type=136",
        "dl_type=0x894f",
    ];
    let values = ["1", "4", "4097", "1.2.3.4", "::1", "0:0:0:0:0:1"];
    let is_unmapped = |field: &Field| {
        let index = field.name().strip_prefix("tun_metadata");
        index.is_some_and(|index| index != "0")
    };
    let mut lines = Vec::new();
    // `dl_vlan` and `dl_vlan_pcp` have no header, so only a match can name them.
    for field in Field::all()
        .filter(|f| !is_unmapped(f) && !is_recent(*f) && !f.name().starts_with("dl_vlan"))
    {
        let mut forms = vec![vec![format!("push:{field}[0]")]];
        if field.is_writable() {
            forms.push(vec![format!("load:1->{field}[0]")]);
            forms.push(vec![format!("move:reg0[0]->{field}[0]")]);
            forms.push(
                values
                    .map(|value| format!("set_field:{value}->{field}"))
                    .into(),
            );
            forms.truncate(if field.name() == "in_port_oxm" { 3 } else { 4 });
        }
        for mut spellings in forms {
            let in_ct = spellings
                .iter()
                .map(|action| format!("ct(commit,exec({action}))"));
            spellings.extend(in_ct.collect::<Vec<_>>());
            let priority = lines.len();
            let mut candidates = spellings.iter().flat_map(|action| {
                matches.map(|on| format!("priority={priority},{on},actions={action}"))
            });
            let line = candidates.find(|line| line.parse::<Flow>().is_ok());
            lines.push(line.unwrap_or_else(|| panic!("no match suits {spellings:?}")));
        }
    }
    lines
}
