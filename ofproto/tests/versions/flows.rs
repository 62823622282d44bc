//! Every field and action, and random flows, in OpenFlow 1.4 and 1.5.

use ofproto::Version::{self, V1_3, V1_4, V1_5};
use ofproto::{Flow, FlowView};
use testkit::cases::actions::{accepted_lines, field_lines};
use testkit::cases::fields::{SPELLINGS, common_fields, matches_for};
use testkit::cases::random::random_flow;
use testkit::openflow::{Switch, linked};

use crate::Faults;

pub fn match_lines() -> Vec<String> {
    let spellings = SPELLINGS.split_whitespace().map(String::from);
    let is_mapped = |it: &String| {
        let mut options = it.split("tun_metadata").skip(1);
        options.all(|it| it.starts_with('0'))
    };
    let matches = common_fields().flat_map(matches_for).chain(spellings);
    let line = |(priority, on)| format!("priority={priority},{on},actions=drop");
    matches.filter(is_mapped).enumerate().map(line).collect()
}

pub fn random_lines() -> Vec<String> {
    let count = std::env::var("FLOW_SYNC_SEEDS").map_or(400, |text| text.parse().unwrap());
    (0..count).map(|seed| random_flow(seed).line).collect()
}

pub fn priority(flow: &Flow) -> usize {
    flow.view().priority().into()
}

pub fn is_same(ours: FlowView<'_>, dumped: FlowView<'_>) -> bool {
    let (a, b) = (ours.instructions(), dumped.instructions());
    let settings = |it: FlowView<'_>| (it.cookie(), it.idle_timeout(), it.hard_timeout());
    ours.matching() == dumped.matching().canonical().view()
        && settings(ours) == settings(dumped)
        && a.same_effect(b)
        && b.same_effect(a)
}

/// The line at each index must have that priority.
fn compare(lines: &[String], version: Version) {
    let (switch, mut faults) = (Switch::start(), Faults::default());
    let ours: Vec<_> = lines.iter().map(|line| linked(line)).collect();
    let recognise = |what: &str, dump: &[Flow], faults: &mut Faults| {
        for dumped in dump {
            let at = priority(dumped);
            faults.unless(is_same(ours[at].view(), dumped.view()), || {
                format!("{what}: {}\n    {dumped}", lines[at])
            });
        }
    };

    for (flow, error) in switch.send_in(version, &ours) {
        faults.unless(false, || format!("{error}: {flow}"));
    }
    let sent = switch.dump_in(version);
    faults.expect_count("sent", &sent, lines.len());
    recognise("sent", &sent, &mut faults);
    recognise("dumped in 1.3", &switch.dump_in(V1_3), &mut faults);
    for dumped in &sent {
        let (ours, view) = (ours[priority(dumped)].view(), dumped.view());
        assert_eq!(ours.importance(), view.importance());
        assert_eq!(ours.flags(), view.flags());
        if let Some(split) = view.matching().split_xregs() {
            assert_eq!(split.view().canonical().view(), ours.matching());
        }
        let mut reread = dumped.to_string().parse::<Flow>();
        if let Ok(flow) = &mut reread {
            flow.fit_to_tlv_lengths(|index| [4, 24].get(usize::from(index)).copied());
        }
        let reads_back = reread.as_ref().is_ok_and(|it| is_same(it.view(), view));
        faults.unless(reads_back, || format!("printed: {dumped}\n    {reread:?}"));
    }

    let canonical: Vec<_> = sent.iter().map(|it| it.view().canonical()).collect();
    for (what, flows) in [("restored", &sent), ("restored canonical", &canonical)] {
        for (flow, error) in switch.send_in(version, flows) {
            faults.unless(false, || format!("{what}: {error}: {flow}"));
        }
        let again = switch.dump_in(version);
        faults.expect_count(what, &again, sent.len());
        for (before, after) in sent.iter().zip(&again) {
            let is_kept = before.view().canonical() == after.view().canonical();
            faults.unless(is_kept, || format!("{what}: {before}\n    {after}"));
        }
    }

    let refused_lines = switch.load_in(version, lines);
    for line in &refused_lines {
        // It sends these as a `set_field` that the switch refuses.
        let refused = [
            "->in_port_oxm[",
            "->vlan_vid[",
            "->nw_tos[",
            "->OXM_OF_IN_PORT[",
            "->OXM_OF_VLAN_VID[",
            "->NXM_OF_IP_TOS[",
            "0x12345678/0xff00f00f",
        ];
        let is_known = version == V1_5 && refused.iter().any(|it| line.contains(it));
        faults.unless(is_known, || format!("ovs-ofctl refuses {line}"));
    }
    let theirs = switch.dump_in(version);
    faults.expect_count("theirs", &theirs, lines.len() - refused_lines.len());
    recognise("added by ovs-ofctl", &theirs, &mut faults);
    // Only ovs-ofctl sends a write to no bits.
    for theirs in theirs
        .iter()
        .filter(|it| !lines[priority(it)].contains("0/0->"))
    {
        let Some(sent) = sent.iter().find(|it| priority(it) == priority(theirs)) else {
            continue;
        };
        faults.unless(sent.view().canonical() == theirs.view().canonical(), || {
            let line = &lines[priority(sent)];
            format!("{line}\n    ours   {sent}\n    theirs {theirs}")
        });
    }

    // An upgrade finds flows that OpenFlow 1.3 wrote.
    switch.send(&ours);
    recognise("written in 1.3", &switch.dump_in(version), &mut faults);
    faults.finish();
}

fn compare_in_each(lines: &[String]) {
    testkit::each(&[V1_4, V1_5], |version| compare(lines, version));
}

#[test]
fn every_action() {
    compare_in_each(&accepted_lines());
}

#[test]
fn every_field_in_actions() {
    compare_in_each(&field_lines());
}

#[test]
fn every_field_in_matches() {
    compare_in_each(&match_lines());
}

#[test]
fn random_flows() {
    compare_in_each(&random_lines());
}

/// `load` takes values that `set_field`, its only form in OpenFlow 1.5, refuses.
#[test]
fn every_load_that_1_3_takes_is_taken_in_1_5() {
    let mut lines = Vec::new();
    for line in field_lines().iter().filter(|it| it.contains("load:1->")) {
        let (head, rest) = line.split_once("load:1->").unwrap();
        let (name, tail) = rest.split_once("[0]").unwrap();
        let head = head.split_once(',').unwrap().1;
        let field = common_fields().find(|it| it.name() == name).unwrap();
        let bits = field.bits().min(32);
        let mut ranges = vec![(0, bits), (0, bits - 1), (1, bits), (bits - 1, bits)];
        ranges.extend([(0, 1), (0, 2), (0, 12), (0, 16), (12, 13), (16, 32)]);
        ranges.retain(|&(start, end)| start < end && end <= bits);
        ranges.sort_unstable();
        ranges.dedup();
        for (start, end) in ranges {
            for value in [0, u64::MAX >> (64 - (end - start))] {
                let load = format!("load:{value:#x}->{name}[{start}..{}]", end - 1);
                lines.push(format!("priority={},{head}{load}{tail}", lines.len()));
            }
        }
    }
    let (switch, mut faults) = (Switch::start(), Faults::default());
    let ours: Vec<_> = lines.iter().map(|line| linked(line)).collect();
    let refused = switch.send_in(V1_3, &ours);
    let before = switch.dump_in(V1_5);
    assert!(before.len() > lines.len() * 9 / 10, "{refused:?}");
    for (flow, error) in switch.send_in(V1_5, &ours) {
        let was_refused = refused.iter().any(|it| it.0 == flow);
        faults.unless(was_refused, || format!("{error}: {flow}"));
    }
    for dumped in before.iter().chain(&switch.dump_in(V1_5)) {
        let ours = &ours[priority(dumped)];
        faults.unless(is_same(ours.view(), dumped.view()), || {
            format!("{ours}\n    {dumped}")
        });
    }
    for (flow, error) in switch.send_in(V1_5, &before) {
        faults.unless(false, || format!("restored: {error}: {flow}"));
    }
    for (before, after) in before.iter().zip(switch.dump_in(V1_5)) {
        assert!(is_same(before.view(), after.view()), "{before}\n{after}");
    }
    faults.finish();
}

#[test]
fn different_effects_differ() {
    let lists = [
        "drop",
        "load:1->reg0[]",
        "load:1->reg1[]",
        "load:1->reg0[0]",
        "load:1->reg0[1]",
        "load:0->reg0[0]",
        "load:1->xreg0[]",
        "load:1->reg0[],1",
        "1,load:1->reg0[]",
        "clone(load:1->reg0[]),1",
        "clone(load:1->reg0[],1)",
        "write_actions(load:1->reg0[])",
        "write_actions(1)",
        "1",
        "meter:1,1",
        "1,meter:1",
        "clone(meter:1),1",
        "move:reg0[]->reg1[]",
        "move:reg1[]->reg0[]",
        "move:reg0[0..7]->reg1[0..7]",
        "load:1->tun_metadata0[0..7]",
        "load:1->tun_metadata0[0..15]",
        "set_field:1->tun_metadata0",
        "set_field:1->tun_metadata1",
        "load:1->in_port[]",
        "write_metadata:1",
        "load:1->metadata[]",
        "goto_table:1",
        "resubmit(,1)",
        "meter:2,1",
        "set_field:8->nw_tos",
        "set_field:8->ip_dscp",
        "ct(commit,exec(load:1->ct_mark[]))",
        "ct(commit,exec(load:1->ct_mark[0]))",
        "ct(commit,zone=1,exec(load:1->ct_mark[]))",
    ];
    let flows = lists.map(|it| linked(&format!("ip,actions={it}")));
    for a in &flows {
        for b in &flows {
            let is_same = a.view().instructions().same_effect(b.view().instructions());
            assert_eq!(is_same, a == b, "{a} and {b}");
        }
    }
}

#[test]
fn spellings_of_one_effect_are_the_same() {
    for (a, b) in [
        ("load:1->reg0[]", "set_field:1->reg0"),
        (
            "write_actions(load:1->reg0[])",
            "write_actions(set_field:1->reg0)",
        ),
        ("load:1->xreg0[32..63]", "set_field:1->reg0"),
        ("load:1->xxreg0[0]", "load:1->reg3[0]"),
        ("move:xreg0[0..31]->reg5[]", "move:reg1[]->xxreg1[64..95]"),
        (
            "load:1->reg0[0..3],load:2->xreg0[36..39]",
            "load:0x21->reg0[0..7]",
        ),
        ("load:0xfffffffe->in_port_oxm[]", "set_field:LOCAL->in_port"),
        ("clone(load:1->reg0[])", "clone(set_field:1->reg0)"),
        ("set_field:8->nw_tos", "set_field:2->ip_dscp"),
        (
            "ct(commit,exec(load:1->ct_mark[]))",
            "ct(commit,exec(set_field:1->ct_mark))",
        ),
    ] {
        let [a, b] = [a, b].map(|it| linked(&format!("ip,actions={it}")));
        assert!(is_same(a.view(), b.view()), "{a} and {b}");
    }
}

#[test]
fn a_meter_among_actions_needs_1_5() {
    let lines = [
        "priority=0,actions=1,meter:1",
        "priority=1,actions=meter:1,1,meter:1,2",
        "priority=2,actions=clone(meter:1,1),2",
        "priority=3,actions=meter:1,meter:1,goto_table:1",
    ];
    let (switch, flows) = (Switch::start(), lines.map(linked));
    assert_eq!(switch.send_in(V1_5, &flows), []);
    for (flow, dumped) in flows.iter().zip(switch.dump_in(V1_5)) {
        assert_eq!(dumped.view().canonical(), *flow);
        assert_eq!(linked(&dumped.to_string()), *flow);
        assert!(dumped.view().meters().all(|id| id == 1));
        let add = ofproto::message::FlowMod::add(flow.view());
        let error = ofproto::message::Message::FlowMod(add)
            .encode_as(V1_4, 1, &mut Default::default())
            .unwrap_err();
        assert!(error.to_string().contains("1.4 cannot carry a meter"));
    }
    // OpenFlow 1.3 shows this one as an action that would write to `ip_dst`.
    assert_eq!(switch.dump_in(V1_3)[2].view().canonical(), flows[2]);
}

#[test]
fn a_whole_load_shows_only_before_1_5() {
    let lines = [
        "priority=0,actions=load:1->reg0[]",
        "priority=1,actions=set_field:1->reg0",
        "priority=2,actions=load:1->reg0[0..7]",
        "priority=3,actions=load:1->reg0[0..7],load:1->reg1[]",
    ];
    let switch = Switch::start();
    switch.load(lines);
    let asks = |it: &Flow| it.view().may_be_spelled_in(V1_3);
    let asked: Vec<_> = switch.dump_in(V1_5).iter().map(asks).collect();
    assert_eq!(asked, [true, true, false, true]);
    let writer = |it: &Flow| it.view().spelled_in();
    let writers: Vec<_> = switch.dump_in(V1_3).iter().map(writer).collect();
    assert_eq!(writers, [Some(V1_3), None, None, Some(V1_3)]);
}
