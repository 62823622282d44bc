//! The command against `ovs-ofctl` and a real switch, for every field and action and for random
//! flows. `FLOW_SYNC_SEEDS=20000` tries more of those.

mod oracle;

use ofproto::Flow;
use ofproto::field::Field;
use testkit::cases::actions;
use testkit::cases::fields::{SPELLINGS, common_fields, is_recent, matches_for};
use testkit::cases::random::random_flow;

use oracle::Oracle;

fn dropping(matches: impl Iterator<Item: AsRef<str>>) -> Vec<String> {
    let lines = matches.enumerate();
    lines
        .map(|(priority, on)| format!("priority={priority},{},actions=drop", on.as_ref()))
        .collect()
}

fn random_seeds() -> Vec<u64> {
    let count = std::env::var("FLOW_SYNC_SEEDS").map_or(600, |text| text.parse().unwrap());
    (0..count).collect()
}

#[test]
fn every_field_and_spelling() {
    let matches = common_fields().flat_map(matches_for);
    let spellings = SPELLINGS.split_whitespace().map(String::from);
    Oracle::with_options(&[4; 64]).agrees_on(&dropping(matches.chain(spellings)));
}

#[test]
fn a_field_that_the_switch_lacks_is_refused_by_name() {
    let oracle = Oracle::new();
    for field in Field::all().filter(|&field| is_recent(field)) {
        let lines = dropping(matches_for(field).iter());
        if oracle.takes(&lines[0]) {
            oracle.agrees_on(&lines);
        } else {
            oracle.lab.write("main.flows", &lines[..1]);
            let outcome = oracle.lab.flow_sync("apply br0 main.flows");
            outcome.fails_with("main.flows:1").says("OFPBMC_BAD_FIELD");
        }
    }
}

#[test]
fn every_action() {
    let mut lines = actions::accepted_lines();
    // ovs-ofctl cannot read these back from the switch.
    lines.retain(|line| !line.contains("debug_"));
    Oracle::new().agrees_on(&lines);
}

#[test]
fn random_flows() {
    let oracle = Oracle::new();
    for seeds in random_seeds().chunks(1000) {
        let lines: Vec<_> = seeds.iter().map(|&seed| random_flow(seed).line).collect();
        oracle.agrees_on(&lines);
    }
}

#[test]
fn random_actions_that_we_refuse_are_refused_by_ovs_ofctl() {
    let oracle = Oracle::new();
    let seeds = random_seeds().into_iter().step_by(16);
    let refused: Vec<_> = seeds.flat_map(|seed| random_flow(seed).refused).collect();
    assert!(!refused.is_empty());
    // ovs-ofctl takes these, but installs something else.
    let is_mangled = |error: &str| error.contains("out of range") || error.contains("use dl_vlan");
    let faults: Vec<_> = refused
        .iter()
        .map(|line| (line, line.parse::<Flow>().unwrap_err()))
        .filter(|(line, error)| !is_mangled(error.message()) && oracle.takes(line))
        .map(|(line, error)| format!("{line}\n    {error}"))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_bare_name_is_a_port() {
    let oracle = Oracle::new();
    let names = ["vm1", "patch-int", "eth0", "eth0.100", "br-ex"];
    for (number, name) in (10..).zip(names) {
        oracle.lab.add_port(name, number);
    }
    oracle.agrees_on(&[format!("actions={}", names.join(","))]);
}

#[test]
fn a_bucket_writes_transport_ports() {
    let lab = Oracle::new().lab;
    let group = "group_id=2,type=all,bucket=actions=mod_tp_src:1,mod_tp_dst:2,output:1";
    lab.write("main.flows", &[group]);
    lab.ofctl(&format!("add-group br0 {group}"));
    let expected = lab.ofctl("dump-groups br0 2");
    lab.flow_sync("diff br0 main.flows").exits(0);
    lab.ofctl("del-groups br0 group_id=2");
    lab.flow_sync("apply br0 main.flows").exits(0);
    assert_eq!(lab.ofctl("dump-groups br0 2"), expected);
    lab.flow_sync("dump br0")
        .exits(0)
        .says(group.trim_end_matches('1'));
}

#[test]
fn ovs_ofctl_reports_drift_where_there_is_none_and_we_do_not() {
    let lab = Oracle::new().lab;
    for line in [
        "actions=mod_dl_src:02:00:00:00:00:01",
        "actions=set_tunnel:5",
        "actions=set_field:0x101/0xf0f->reg0",
    ] {
        lab.write("main.flows", &[line]);
        lab.add_flows(&[line]);
        let mut theirs = lab.ovs.command("ovs-ofctl");
        theirs.args(["-O", "OpenFlow13", "diff-flows", "br0"]);
        let theirs = theirs.arg(lab.path("main.flows")).output().unwrap();
        assert_eq!(theirs.status.code(), Some(2), "{line}: {theirs:?}");
        lab.flow_sync("diff br0 main.flows").exits(0);
    }
}

#[test]
fn flows_written_in_openflow_1_0_dump_as_flows_that_can_be_put_back() {
    let lab = Oracle::new().lab;
    let old = |args: &[&str]| lab.ovs.ofctl_over("OpenFlow10", args).unwrap();
    old(&[
        "add-flow",
        "br0",
        "in_port=1,actions=strip_vlan,2,mod_vlan_vid:7,enqueue:3:0",
    ]);
    let ours = lab.flow_sync("dump br0").exits(0).stdout.clone();
    for dump in [
        old(&["dump-flows", "br0"]),
        lab.ofctl("dump-flows br0"),
        ours,
    ] {
        lab.write("main.flows", &[dump]);
        lab.flow_sync("diff br0 main.flows").exits(0);
    }
    lab.ofctl("del-flows br0");
    lab.flow_sync("apply br0 main.flows")
        .exits(0)
        .says("1 added");
}

#[test]
fn a_flow_for_any_table_goes_to_the_first() {
    Oracle::new().agrees_on(&["table=255,actions=drop".into()]);
}

#[test]
fn what_ovs_ofctl_prints_but_cannot_read_is_no_difference() {
    let lab = Oracle::new().lab;
    lab.add_flows(&[
        "priority=1,tun_gtpu_flags=1,actions=drop",
        "priority=2,actions=learn(ct_state=trk|est)",
        "priority=3,actions=encap(nsh),load:7->nsh_spi[],load:1->nsh_si[0..3]",
        "priority=4,actions=encap(nsh(md_type=2,tlv(0x1,2,0x0102),tlv(0x1,3,0x00)))",
    ]);
    lab.write("main.flows", &[lab.ofctl("dump-flows br0")]);
    lab.flow_sync("diff br0 main.flows")
        .exits(0)
        .says("4 unchanged");
}
