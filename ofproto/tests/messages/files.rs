//! Whole files, beside what `ovs-ofctl` makes of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ofproto::message::{FlowMod, Message};
use ofproto::text::FileParser;
use ofproto::{Link, ParseError, PortNo, Ruleset, parse_flows};
use ovs_sandbox::Sandbox;
use testkit::openflow::{BRIDGE, Connection, resolve, switch};

const MIXED: &str = "\
{class=0x102,type=0x80,len=4}->tun_metadata0,{class=0,type=0,len=8}->tun_metadata1
group_id=1,type=select,bucket=weight:2,output:1,bucket=watch_port:2,output:2
type=all,group_id=2
meter=1,kbps,burst,bands=type=drop,rate=10,burst_size=5,type=drop,rate=20,burst_size=6
pktps meter=2 bands=type=drop rate=1
priority=1,in_port=1,actions=output:2
table=1,priority=2,arp,actions=group:1
";

fn ruleset(text: &str) -> Ruleset {
    text.parse().unwrap_or_else(|it| panic!("{it} in\n{text}"))
}

fn error(text: &str) -> ParseError {
    text.parse::<Ruleset>().unwrap_err()
}

pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples")
}

#[test]
fn the_four_kinds_mix_and_know_their_lines() {
    let (flows, groups, meters, mappings) = ruleset(MIXED).into_parts();
    let lines: Vec<_> = (mappings.iter().map(|it| it.line()))
        .chain(groups.iter().map(|it| it.line()))
        .chain(meters.iter().map(|it| it.line()))
        .chain(flows.iter().map(|it| it.line()))
        .flatten()
        .collect();
    assert_eq!(lines, [1, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(parse_flows(MIXED).unwrap_err().line(), 1);
}

#[test]
fn files_as_people_save_them_read_alike() {
    for variant in [
        MIXED.replace('\n', "\r\n"),
        MIXED.replace('\n', "\r\r\n"),
        format!("\u{feff}{}", MIXED.replace("\ntable", "\n\u{feff}table")),
        format!("\u{feff}# é\n{}", MIXED.replace('\n', " # why\n\n \t")),
        MIXED.replace(' ', "\u{a0}"),
        MIXED.replace(",actions", "\tactions"),
        MIXED.replace("0x", "0X"),
        MIXED.trim_end().to_owned(),
        MIXED.lines().map(|line| format!("add {line}\n")).collect(),
    ] {
        assert_eq!(ruleset(&variant), ruleset(MIXED), "{variant}");
    }
}

#[test]
fn every_sample_loads_whole() {
    let (mut folders, mut files) = (vec![samples()], 0);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|it| it.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path
                .extension()
                .is_some_and(|it| it != "json" && it != "md")
            {
                let text = std::fs::read_to_string(&path).unwrap();
                let loaded = text.parse::<Ruleset>();
                let loaded = loaded.unwrap_or_else(|it| panic!("{}: {it}", path.display()));
                let entries = text.lines().filter(|line| line.contains("actions="));
                assert_eq!(
                    loaded.flows().len() + loaded.groups().len(),
                    entries.count()
                );
                files += 1;
            }
        }
    }
    assert!(files >= 19, "only {files} samples");
}

/// What `ovs-ofctl` prints over OpenFlow `version`, which is 10 to 15.
fn dump(sandbox: &Sandbox, verb: &str, version: u8) -> String {
    let protocol = format!("OpenFlow{version}");
    let mut command = sandbox.command("ovs-ofctl");
    let output = command
        .args(["-O", &protocol, verb, BRIDGE])
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn dumps_of_real_bridges_load_in_any_version() {
    let sandbox = switch();
    let read = |name: &str| std::fs::read_to_string(samples().join(name)).unwrap();
    let mapping = read("ovn/br-int.tlv");
    sandbox
        .ofctl(["add-tlv-map", BRIDGE, mapping.trim()])
        .unwrap();
    sandbox
        .ofctl(["add-group", BRIDGE, "group_id=1,type=all"])
        .unwrap();
    for name in [
        "neutron/mixed/br-tun.flows",
        "neutron/mixed/br-int.flows",
        "ovn/br-int.flows",
    ] {
        sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        let mut numbers = HashMap::new();
        let mut text = String::new();
        for mut flow in parse_flows(&read(name)).unwrap() {
            let linked = flow.link(|port| {
                let next = PortNo::new(1000 + numbers.len() as u32);
                Some(*numbers.entry(port.to_owned()).or_insert(next))
            });
            assert_eq!(linked, Link::Complete);
            text += &format!("{}\n", flow.view());
        }
        sandbox
            .ofctl_with_input(["add-flows", BRIDGE, "-"], &text)
            .unwrap();
        let count = sandbox.dump_flows(BRIDGE).unwrap().len();
        for version in 10..=15 {
            let text = dump(&sandbox, "dump-flows", version);
            let flows = parse_flows(&text).unwrap_or_else(|error| {
                let line = text.lines().nth(error.line() as usize - 1).unwrap();
                panic!("{name} in version {version}: {error}\n{line}")
            });
            assert_eq!(flows.len(), count);
        }
    }
}

#[test]
fn dumps_of_any_version_can_be_pasted_one_after_another() {
    let sandbox = switch();
    let verbs = [
        "tlv-map", "group", "group", "meter", "meter", "flow", "flow",
    ];
    for (verb, line) in verbs.iter().zip(MIXED.lines()) {
        sandbox
            .ofctl([&format!("add-{verb}"), BRIDGE, line])
            .unwrap();
    }
    // Enough flows for a dump of several parts, each with its own header.
    let line = |n| format!("table=2,priority={n},ip,actions=output:1\n");
    let filler: String = (0..1000).map(line).collect();
    let add_flows = ["add-flows", BRIDGE, "-"];
    sandbox.ofctl_with_input(add_flows, &filler).unwrap();
    let expected = ruleset(&format!("{MIXED}{filler}"));

    for version in 10..=15 {
        let dump = |verb, version| dump(&sandbox, verb, version);
        let resources = dump("dump-meters", version.max(13))
            + &dump("dump-tlv-map", version)
            + &dump("dump-groups", version);
        let pasted = ruleset(&format!(
            "{resources}{}{resources}",
            dump("dump-flows", version)
        ));

        assert_eq!(pasted.groups(), expected.groups());
        assert_eq!(pasted.meters(), expected.meters());
        assert_eq!(pasted.tlv_mappings(), expected.tlv_mappings());
        assert_eq!(pasted.flows().len(), expected.flows().len());
        assert!(
            expected
                .flows()
                .iter()
                .all(|it| pasted.flows().contains(it))
        );
    }
}

const BASE: &str = "\
priority=1,actions=drop
cookie=1,priority=2,ip,actions=output:1
cookie=2,priority=3,ip,nw_dst=10.0.0.0/8,idle_timeout=600,send_flow_rem,actions=output:2
cookie=3,priority=4,tcp,nw_dst=10.1.0.0/16,actions=clone(output:1),group:1
cookie=0x12,priority=4,udp,nw_dst=11.0.0.1,tp_dst=53,actions=controller(reason=no_match)
cookie=9,priority=2,ip,actions=output:3
table=1,priority=2,ip,actions=write_actions(output:2)
table=1,dl_vlan=5,dl_vlan_pcp=1,in_port=p1,reg0=0x10/0xf0,actions=enqueue:1:2
table=2,xreg0=0x1100000000,in_port=p2,actions=resubmit:1
";

#[test]
fn commands_leave_what_ofctl_leaves() {
    let sandbox = switch();
    sandbox
        .ofctl(["add-group", BRIDGE, "group_id=1,type=all"])
        .unwrap();
    let mut connection = Connection::open(&sandbox);
    for commands in [
        "delete",
        "delete table=1",
        "delete ip",
        "delete,eth",
        "delete ip,nw_dst=10.0.0.0/8",
        "delete ip,nw_dst=10.0.0.0/9",
        "delete udp,tp_dst=0x30/0xf0",
        "delete vlan_tci=0x1000/0x1000",
        "delete reg0=0x10/0x10",
        "delete reg0=0x11",
        "delete in_port=p1",
        "delete cookie=1/-1",
        "delete cookie=9/-1",
        "delete cookie=0xf2/0x0f",
        "delete out_port=1",
        "delete out_port=2",
        "delete out_port=controller",
        "delete out_group=1",
        "delete out_group=any,table=2",
        "delete_strict priority=2,ip",
        "delete_strict table=1,priority=2,ip",
        "delete_strict priority=2,ip,cookie=1/-1",
        "delete_strict priority=2,ip,out_port=3",
        "delete_strict ip",
        "delete_strict table=2,reg0=0x11,reg1=0,in_port=p2",
        "modify ip,actions=output:p3",
        "modify table=1,priority=7,cookie=5,hard_timeout=900,actions=p1,p2",
        "modify cookie=2/0xf,actions=drop",
        "modify arp,actions=output:1",
        "modify ip,actions=mod_vlan_vid:7",
        "modify_strict priority=3,ip,nw_dst=10.0.0.0/8,actions=normal",
        "modify_strict priority=4,ip,nw_dst=10.0.0.0/8,actions=normal",
        "delete ip\nadd priority=2,ip,actions=1\npriority=2,ip,cookie=4,actions=2\ndelete cookie=0/-1",
        "delete_strict priority=1\nmodify_strict table=2,xreg0=0x1100000000,in_port=p2,actions=3",
    ] {
        let text = format!("{BASE}{commands}\n");
        sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        let add_flows = ["add-flows", BRIDGE, "-"];
        sandbox.ofctl_with_input(add_flows, &text).unwrap();
        let witness = sandbox.dump_flows(BRIDGE).unwrap();

        sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        for mut flow in parse_flows(&text).unwrap() {
            assert!(matches!(flow.link(resolve), Link::Complete));
            let add = Message::FlowMod(FlowMod::add(flow.view()));
            connection.tell(add).unwrap();
        }
        assert_eq!(sandbox.dump_flows(BRIDGE).unwrap(), witness, "{commands}");
    }
}

#[test]
fn groups_and_meters_can_be_modified_and_take_their_flows_when_deleted() {
    let edited = "group_id=1,type=all
        meter=1,kbps,bands=type=drop,rate=1
        priority=1,actions=group:1
        priority=2,actions=meter:1,output:1
        priority=3,actions=group:2
        add_or_mod group_id=2,type=all
        modify group_id=2,type=select
        delete group_id=1
        delete meter=all";
    let plain = "group_id=2,type=select\npriority=3,actions=group:2";
    assert_eq!(ruleset(edited), ruleset(plain));
}

#[test]
fn faults_name_their_line_and_column() {
    for (text, line, column, expected) in [
        ("\n\n  prority=1,actions=drop", 3, 3, "`priority`"),
        (
            "group_id=1,type=all,bucket=bucket_id:1,outptu:1",
            1,
            40,
            "`output`",
        ),
        (
            "group_id=1,type=all\ngroup_id=1,type=select",
            2,
            1,
            "line 1",
        ),
        ("modify group_id=1,type=all", 1, 1, "no earlier line"),
        ("delete_strict group_id=1", 1, 1, "does not apply"),
        (
            "insert_bucket group_id=1,bucket=1",
            1,
            15,
            "command_bucket_id",
        ),
        ("meter=1 kbps bands=\nactions=drop", 1, 1, "no bands"),
        ("meter=1 kbps bands=\ntype=drop rate=x", 2, 16, "a number"),
        ("actions=drop\ntype=drop rate=1", 2, 1, "no meter"),
        (
            "{class=1,type=1,len=4}->tun_metadata0\n0x1 0x1 4 tun_metadata1",
            2,
            1,
            "already",
        ),
        ("delete priority=1", 1, 8, "delete_strict"),
        ("delete cookie=1", 1, 15, "`/-1`"),
        ("delete nw_dst=10.0.0.1", 1, 8, "nw_dst"),
        ("delete ip,actions=drop", 1, 19, "actions"),
        ("modify cookie=1/1,ip,actions=outptu:1", 1, 30, "`output`"),
        ("in_port=p1,actions=drop\ndelete in_port=1", 2, 1, "by name"),
        ("actions=output:1\ndelete out_port=p1", 2, 1, "by name"),
        ("# title\ractions=drop\r", 1, 8, "line endings"),
        ("OFPT_ERROR (OF1.3) (xid=0x2): OFPBRC_EPERM", 1, 1, ""),
        ("NXST_FLOW reply (xid=0x4): ip actions=drop", 1, 1, ""),
    ] {
        let error = error(text);
        assert_eq!(
            (error.line(), error.column()),
            (line, column),
            "{text}: {error}"
        );
        assert!(error.to_string().contains(expected), "{text}: {error}");
    }
}

#[test]
fn the_parser_goes_on_after_an_overlong_line() {
    let longest = format!("actions=drop{}", " ".repeat(FileParser::MAX_LINE_LEN - 12));
    let mut parser = FileParser::new();
    let error = parser.push_line(&format!("{longest} ")).unwrap_err();
    assert_eq!(error.message(), "this line is longer than 1048576 bytes");
    parser.push_line(&format!("{longest}\r\n")).unwrap();
    assert_eq!(parser.finish().unwrap().flows()[0].line(), Some(2));
}

#[test]
fn a_file_cut_anywhere_parses_or_fails_within_its_last_line() {
    let text =
        format!("{MIXED}modify cookie=0/1,in_port=1,actions=output:\"é\"\ndelete out_group=1");
    for (end, _) in text.char_indices() {
        let cut = &text[..end];
        if let Err(error) = cut.parse::<Ruleset>() {
            assert_eq!(error.line() as usize, cut.lines().count(), "{cut}");
            assert!(cut.lines().last().unwrap().get(error.span()).is_some());
        }
    }
}
