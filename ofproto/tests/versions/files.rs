//! Table names, bundle files, and what the tools print in each version.

use ofproto::Version::{self, V1_0, V1_5};
use ofproto::{Flow, Group, Link, Ruleset};
use testkit::cases::actions::accepted_lines;
use testkit::openflow::{BRIDGE, Connection, Switch, linked, parse, resolve};

use crate::Faults;
use crate::flows::{is_same, priority};

const TABLES: [(&str, u8); 3] = [("Ingress", 1), ("Policy", 7), ("l2_out", 9)];

fn table(name: &str) -> Option<u8> {
    TABLES.iter().find(|it| it.0 == name).map(|it| it.1)
}

fn ruleset(text: &str) -> Ruleset {
    text.parse()
        .unwrap_or_else(|it| panic!("{it} in\n{text:.500}"))
}

fn switch_with_names() -> Switch {
    let switch = Switch::start();
    for (name, number) in TABLES {
        let command = format!(
            "-- --id=@t create flow_table name={name} -- set bridge {BRIDGE} flow_tables:{number}=@t"
        );
        switch.sandbox.vsctl(command.split(' ')).unwrap();
    }
    switch
}

fn bound(mut flow: Flow) -> Flow {
    flow.link_tables(table);
    assert_eq!(flow.link(resolve), Link::Complete, "{flow}");
    flow
}

#[test]
fn table_names_mean_what_they_do_to_ofctl() {
    let switch = switch_with_names();
    for line in [
        "table=Ingress,ip,actions=goto_table:Policy",
        "table=Policy,actions=resubmit(,l2_out),resubmit(p1,Ingress),resubmit(,7),goto_table:9",
        "table=\"l2_out\",ip,actions=ct(table=Policy),ct(commit,table=l2_out,exec(load:1->ct_mark[]))",
        "ip,actions=ct(commit,exec(set_field:5/0x15->ct_mark),table=Policy),p2",
        "actions=learn(table=Policy,reg0),clone(p1,clone(resubmit(,Ingress))),resubmit(,0)",
        "actions=meter:1,set_field:5/0x15->reg0,write_actions(resubmit(,Policy)),goto_table:l2_out",
    ] {
        let unbound = parse(line);
        assert_eq!(unbound.clone().link(resolve), Link::Blocked);
        assert_eq!(parse(&unbound.to_string()), unbound);
        let flow = bound(unbound.clone());
        assert_eq!(flow.to_string(), unbound.to_string());
        assert_eq!(switch.load([line])[0].view(), flow.view(), "{line}");
        assert_eq!(switch.load([&flow])[0].view(), flow.view(), "{flow}");
        let pasted = switch.ofctl_in(V1_5, &["--names", "--no-stats", "dump-flows", BRIDGE]);
        assert!(
            is_same(bound(parse(pasted.trim())).view(), flow.view()),
            "{pasted}"
        );

        let mut lost = flow.clone();
        lost.link_tables(|_| None);
        assert_eq!(lost.link(resolve), Link::Blocked);
        assert_eq!(bound(lost).view(), flow.view());
    }
}

#[test]
fn a_name_survives_an_absent_port_and_any_characters() {
    let mut flow = parse("table=Ingress,actions=output:gone0,resubmit(,Policy),p1");
    flow.link_tables(table);
    let Link::Partial(rest) = flow.link(resolve) else {
        panic!()
    };
    assert_eq!(
        rest.to_string(),
        "table=Ingress, actions=resubmit(,Policy),output:p1"
    );

    for name in [
        "a b",
        "7",
        "a,b",
        "a)",
        "a(",
        "a\\u0023b",
        "\\\"",
        "é",
        "actions",
        "action=",
        "in_port",
        "ct",
    ] {
        let name = format!("\"{name}\"");
        let line = format!(
            "table={name},ip,actions=resubmit(,{name}),ct(table={name}),learn(table={name})"
        );
        let flows = ruleset(&line).into_parts().0;
        assert_eq!(flows[0].table_names().count(), 4, "{line}");
        assert_eq!(
            ruleset(&flows[0].to_string()).flows(),
            flows,
            "{}",
            flows[0]
        );
    }
}

#[test]
fn a_group_names_tables() {
    let text = "group_id=2,type=all,bucket=actions=output:p1,resubmit(,Policy),bucket=actions=ct(table=Ingress)";
    let mut group: Group = text.parse().unwrap();
    assert_eq!(group.to_string(), text);
    assert_eq!(group.link(resolve), Link::Blocked);
    group.link_tables(table);
    assert_eq!(group.link(resolve), Link::Complete);
    let switch = switch_with_names();
    switch.ofctl("add-group", text);
    assert!(group.same_as_dumped(&Connection::open(&switch.sandbox).groups()[1]));
}

#[test]
fn edits_tell_named_tables_apart() {
    let text = "table=A,ip,actions=1\ntable=B,ip,actions=1\ntable=C,ip,actions=1\n\
                delete table=A\nmodify table=B,actions=goto_table:C";
    let printed: Vec<_> = ruleset(text).flows().iter().map(Flow::to_string).collect();
    assert_eq!(
        printed,
        [
            "table=B, ip actions=goto_table:C",
            "table=C, ip actions=output:1"
        ]
    );
    let error = "table=A,actions=1\ndelete table=1"
        .parse::<Ruleset>()
        .unwrap_err();
    assert!(error.message().contains("by name and by number"));
}

#[test]
fn a_bundle_file_leaves_what_ofctl_leaves() {
    let text = "\
# A comment
group add group_id=2,type=select,selection_method=hash,fields(ip_src),bucket=bucket_id:5,actions=1
group insert_bucket group_id=2,command_bucket_id=first,bucket=bucket_id:6,weight:2,actions=p2
group insert_bucket group_id=2,command_bucket_id=6,bucket=bucket_id:7,actions=resubmit(,Policy),bucket=bucket_id:8,actions=3
group insert_bucket group_id=2,command_bucket_id=last,bucket=bucket_id:9,actions=p3
group remove_bucket group_id=2,command_bucket_id=8
group group_id=3,type=all,bucket=1,bucket=2,bucket=3
group remove_bucket group_id=3,command_bucket_id=first
group add group_id=4,type=all,bucket=1,bucket=2
group remove_bucket group_id=4,command_bucket_id=last
group add group_id=5,type=all,bucket=1
group remove_bucket group_id=5,command_bucket_id=all
group insert_bucket group_id=5,command_bucket_id=last,bucket=actions=2
group add group_id=6,type=all
flow add priority=1,ip,actions=group:2
flow priority=2,arp,actions=1
flow add priority=3,tcp,importance=4,actions=1
flow add priority=4,udp,actions=group:6
flow modify_strict priority=3,tcp,actions=2
flow delete arp
group delete group_id=6
";
    let switch = switch_with_names();
    switch.ofctl("del-groups", "group_id=1");
    let path = switch.sandbox.dir().join("bundle");
    std::fs::write(&path, text).unwrap();
    switch.ofctl_in(V1_5, &["bundle", BRIDGE, path.to_str().unwrap()]);
    let (flows, groups, ..) = ruleset(text).into_parts();
    assert_eq!(flows, switch.dump_in(V1_5));
    let dumped = Connection::open_in(&switch.sandbox, V1_5).groups();
    assert_eq!(groups.len(), dumped.len());
    for (mut group, dumped) in groups.into_iter().zip(dumped) {
        assert_eq!(group.to_string().parse().as_ref(), Ok(&group));
        group.link_tables(table);
        assert_eq!(group.link(resolve), Link::Complete);
        assert_eq!(group.view(), dumped.view());
    }
}

#[test]
fn the_switchs_own_dump_loads_without_its_hidden_flows() {
    let switch = switch_with_names();
    // In-band control adds flows for its controller, which nothing needs to answer.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let controller = format!("tcp:{}", listener.local_addr().unwrap());
    switch
        .sandbox
        .vsctl(["set-controller", BRIDGE, &controller])
        .unwrap();
    let dump = |flags: &[&str]| {
        let args = ["bridge/dump-flows"].iter().chain(flags).chain(&[BRIDGE]);
        switch.sandbox.appctl(args).unwrap()
    };
    ovs_sandbox::wait_until("in-band flows", || dump(&[]).contains("priority=180000")).unwrap();
    let lines = [
        "priority=1,ip,actions=goto_table:7",
        "table=7,priority=2,reg0=1,actions=load:1->reg1[0..3],p1",
        "table=9,actions=drop",
    ];
    let expected = switch.load(lines);
    for text in [dump(&[]), dump(&["--offload-stats"])] {
        assert!(text.contains("table_id=254"));
        let mut flows = ruleset(&text).into_parts().0;
        flows.sort_by_key(|it| it.view().table());
        assert_eq!(flows, expected);
    }
}

#[test]
fn a_dump_in_any_version_reads_as_the_flows() {
    let (switch, mut faults) = (Switch::start(), Faults::default());
    let mut lines = accepted_lines();
    // ovs-ofctl cannot print these, or prints them inexactly.
    let inexact = [
        "debug_",
        "learn(ct_state",
        "ip_frag=first",
        "tlv(",
        "resubmit(1,,ct)",
        "in_port_oxm[]",
        "5->vlan_vid[]",
        "0x100f->vlan_vid",
        ":80-80",
        "src=0.0.0.0",
        "(userdata=)",
    ];
    let ours: Vec<_> = lines.iter().map(|line| linked(line)).collect();
    lines.retain(|line| !inexact.iter().any(|it| line.contains(it)));
    for &version in Version::ALL.iter().rev() {
        if version == V1_0 {
            // It leaves these out, or shows other actions.
            let lost = [
                "meter",
                "goto_table",
                "_actions",
                "push_vlan",
                "vlan_tci",
                "nw_ttl",
                "cap",
            ];
            lines.retain(|line| !lost.iter().any(|it| line.contains(it)));
        }
        switch.load(&lines);
        let text = switch.ofctl_in(version, &["dump-flows", BRIDGE]);
        let flows = ruleset(&text).into_parts().0;
        assert_eq!(flows.len(), lines.len());
        for mut flow in flows {
            flow.fit_to_tlv_lengths(|index| [4, 24].get(usize::from(index)).copied());
            let ours = &ours[priority(&flow)];
            faults.unless(is_same(ours.view(), flow.view()), || {
                format!("{version}: {ours}\n    {flow}")
            });
        }
    }
    faults.finish();
}

#[test]
fn an_edited_group_equals_the_one_written_out() {
    let edited = ruleset(
        "group_id=1,type=all,bucket=bucket_id:1,resubmit(p1,A),bucket=bucket_id:2,resubmit(p2,B)
         insert_bucket group_id=1,command_bucket_id=first,bucket=bucket_id:3,resubmit(p3,C)
         remove_bucket group_id=1,command_bucket_id=1",
    );
    let whole = ruleset(
        "group_id=1,type=all,bucket=bucket_id:3,resubmit(p3,C),bucket=bucket_id:2,resubmit(p2,B)",
    );
    assert_eq!(edited, whole);
}

#[test]
fn faulty_lines_are_refused_with_the_reason() {
    let long = format!("table={},actions=1", "a".repeat(32));
    for (line, reason) in [
        (
            "packet-out in_port=1,packet=00,actions=1",
            "a packet is no part",
        ),
        ("flow insert_bucket ip,actions=1", "insert_bucket"),
        ("group delete_strict group_id=1", "does not apply"),
        (
            "insert_bucket group_id=2,command_bucket_id=last,bucket=1",
            "no earlier line",
        ),
        (
            "insert_bucket group_id=1,bucket=bucket_id:5,1",
            "where the buckets go",
        ),
        (
            "insert_bucket group_id=1,command_bucket_id=last,bucket=bucket_id:4,2",
            "already has",
        ),
        (
            "remove_bucket group_id=1,command_bucket_id=5",
            "no bucket 5",
        ),
        (
            "remove_bucket group_id=1,command_bucket_id=4,bucket=1",
            "takes no buckets",
        ),
        ("table=\"\",actions=1", "a table"),
        (&long, "a table"),
    ] {
        let text = format!("group add group_id=1,type=all,bucket=bucket_id:4,1\n{line}");
        let error = text.parse::<Ruleset>().unwrap_err();
        assert!(error.message().contains(reason), "{line}: {error}");
        assert_eq!(error.line(), 2, "{line}");
    }
}
