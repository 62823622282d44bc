//! Flows that plain `ovs-ofctl` has written, in OpenFlow 1.0.

use ofproto::Version::{V1_0, V1_3, V1_5};
use ofproto::message::{FlowMod, Message};
use ofproto::{Flow, Match};
use testkit::cases::actions::{LEGACY, accepted_lines, field_lines};
use testkit::openflow::{BRIDGE, Connection, Switch, linked};

use crate::Faults;
use crate::flows::{is_same, match_lines, priority, random_lines};

fn numbered(lines: impl IntoIterator<Item: std::fmt::Display>) -> Vec<String> {
    let line = |(priority, line)| format!("priority={priority},{line}");
    lines.into_iter().enumerate().map(line).collect()
}

fn sayable(mut lines: Vec<String>) -> Vec<String> {
    // ovs-ofctl cannot dump the first, and has no 1.0 form of the others.
    let absent = [
        "debug_",
        "meter:",
        "clear_actions",
        "write_actions",
        "encap",
        "decap",
        "nw_ttl:",
        "packet_type",
        "push_vlan",
        "_counts",
    ];
    lines.retain(|line| !absent.iter().any(|it| line.contains(it)));
    lines
}

/// Every flow that `ovs-ofctl` can write in 1.0 comes back the same, whether it was read in 1.0 or,
/// as the guard first does, in 1.5.
fn restore(lines: Vec<String>) {
    let (switch, mut faults) = (Switch::start(), Faults::default());
    let lines = sayable(lines);
    let refused = switch.load_in(V1_0, &lines);
    assert!(refused.len() <= lines.len() / 50, "{refused:#?}");
    let dumps = || [V1_0, V1_3, V1_5].map(|version| switch.dump_in(version));
    let (before, printed) = (dumps(), switch.printed_in(V1_0));
    let [old, _, new] = &before;
    faults.expect_count("written", old, lines.len() - refused.len());

    for (flow, error) in switch.send_in(V1_0, old) {
        faults.unless(false, || format!("{error}: {flow}"));
    }
    for line in switch.printed_in(V1_0) {
        faults.unless(printed.binary_search(&line).is_ok(), || {
            format!("now {line}")
        });
    }
    for (before, after) in before.iter().zip(dumps()) {
        faults.expect_count("restored", &after, old.len());
        for after in &after {
            let before = before
                .iter()
                .find(|it| priority(it) == priority(after))
                .unwrap();
            let [before, after] = [before, after].map(|it| {
                let mut flow = it.view().exact();
                flow.set_flags(Default::default());
                flow
            });
            faults.unless(before == after, || format!("{before}\n now {after}"));
        }
    }

    let mut portable = Vec::new();
    for (old, new) in old.iter().zip(new) {
        let (exact, shown) = (old.view().matching(), new.view().matching().canonical());
        let predicted = exact.misreported();
        let predicted = predicted.as_ref().map_or(exact, Match::view).canonical();
        faults.unless(predicted == shown, || {
            format!("{exact} is shown as {shown}, not {predicted}")
        });
        let is_same = old
            .view()
            .instructions()
            .same_effect(new.view().instructions());
        faults.unless(is_same, || format!("1.0: {old}\n1.5: {new}"));
        let stand_in = new.view().stand_in();
        assert!(stand_in.iter().all(|it| it.view().is_stand_in()));
        assert!(!new.view().is_stand_in());
        let flow = stand_in.as_ref().unwrap_or(new).view();
        portable.push(flow.with_matching(exact).to_flow());
    }
    for (flow, error) in switch.send_in(V1_5, &portable) {
        faults.unless(false, || format!("in 1.5, {error}: {flow}"));
    }
    faults.finish();
}

#[test]
fn what_only_1_0_can_say_is_restored() {
    restore(numbered(LEGACY));
}

#[test]
fn every_action_is_restored() {
    restore(accepted_lines());
}

/// For a `set_field`, `ovs-ofctl` sends 1.0's own action if there is one, although that has no mask.
/// `ofproto` sends a `load` of just those bits.
fn is_changed_by_ofctl(line: &str) -> bool {
    let fields = ["eth_", "ip_", "nw_", "tcp_", "udp_", "vlan_vid"];
    let mut writes = (line.split("set_field:").skip(1)).filter_map(|it| it.split_once("->"));
    writes.any(|(value, target)| {
        target.starts_with("vlan_tci")
            || value.contains('/') && fields.iter().any(|it| target.starts_with(it))
    })
}

#[test]
fn text_sent_in_1_0_is_what_ofctl_installs() {
    let (switch, mut faults) = (Switch::start(), Faults::default());
    for lines in [accepted_lines(), random_lines()] {
        let mut lines = sayable(lines);
        // ovs-ofctl sends a `resubmit` in its place, where `ofproto` refuses.
        lines.retain(|line| !line.contains("goto_table") && !is_changed_by_ofctl(line));
        let refused = switch.load_in(V1_0, &lines);
        let theirs = switch.dump_in(V1_0);
        assert!(theirs.len() > 100, "{refused:#?}");
        let taken = lines.iter().filter(|line| !refused.contains(line));
        let mut ours: Vec<_> = taken.map(|line| linked(line)).collect();
        ours.iter_mut().for_each(|flow| flow.set_importance(0));
        for (flow, error) in switch.send_in(V1_0, &ours) {
            faults.unless(false, || format!("{error}: {flow}"));
        }
        let sent = switch.dump_in(V1_0);
        faults.expect_count("sent", &sent, theirs.len());
        for (sent, theirs) in sent.iter().zip(&theirs) {
            faults.unless(
                is_same(sent.view().canonical().view(), theirs.view()),
                || format!("ours   {sent}\ntheirs {theirs}"),
            );
        }
    }
    faults.finish();
}

#[test]
fn every_field_is_restored() {
    restore(field_lines());
    restore(match_lines());
}

#[test]
fn random_flows_are_restored() {
    restore(random_lines());
}

#[test]
fn every_mask_of_the_vlan_priority_is_restored() {
    let mut lines = Vec::new();
    for (id, id_mask) in [
        (0, 0),
        (0, 0x1fff),
        (0, 0x1000),
        (0x1000, 0x1000),
        (0x1005, 0x1fff),
        (5, 0xfff),
        (0, 0xfff),
    ] {
        for mask in 0..8 {
            for value in (0..8).filter(|value| value & !mask == 0) {
                let (value, mask) = (value << 13 | id, mask << 13 | id_mask);
                lines.push(format!("ip,reg0=1,vlan_tci={value:#x}/{mask:#x},actions=1"));
            }
        }
    }
    let (switch, lines) = (Switch::start(), numbered(lines));
    switch.load_in(V1_0, &lines);
    let exact = switch.dump_in(V1_0);
    for (flow, shown) in exact.iter().zip(switch.dump_in(V1_5)) {
        let tci = lines[priority(flow)].split("vlan_tci=").nth(1).unwrap();
        let [value, mask] = [0, 1].map(|index| {
            let number = tci.split(['/', ',']).nth(index).unwrap();
            (u16::from_str_radix(&number[2..], 16).unwrap() >> 13) as u8
        });
        let mended = shown.view().matching().with_vlan_priority(value, mask);
        assert_eq!(mended.view(), flow.view().matching());
    }
    // 1.5 takes the exact match, although it cannot show it.
    assert_eq!(switch.send_in(V1_5, &exact), []);
    assert_eq!(switch.dump_in(V1_0), exact);
    let mut connection = Connection::open_in(&switch.sandbox, V1_5);
    for flow in &exact {
        let delete = FlowMod::delete_strict(flow.view());
        connection.tell(Message::FlowMod(delete)).unwrap();
    }
    assert_eq!(switch.dump(), []);
    restore(lines);
}

#[test]
fn a_stand_in_treats_tags_as_the_flow_does() {
    let switch = Switch::start();
    let trace = || {
        ["in_port=1", "in_port=1,dl_vlan=9,dl_vlan_pcp=3"].map(|packet| {
            let trace = switch.sandbox.appctl(["ofproto/trace", BRIDGE, packet]);
            trace.unwrap().lines().last().unwrap().to_owned()
        })
    };
    for actions in [
        "mod_vlan_vid:5,2",
        "mod_vlan_pcp:5,2",
        "strip_vlan,2",
        "mod_vlan_vid:5,2,mod_vlan_pcp:1,3,strip_vlan,local",
        "strip_vlan,2,mod_vlan_vid:5,3,mod_vlan_vid:6,local",
        "mod_vlan_pcp:5,mod_vlan_vid:0,2",
        "clone(mod_vlan_vid:5,2),clone(strip_vlan,3),local",
    ] {
        switch.load_in(V1_0, &[format!("actions={actions}")]);
        let (before, dumped) = (trace(), switch.dump_in(V1_5).remove(0));
        assert_eq!(dumped.view().spelled_in(), Some(V1_0));
        let stand_in = dumped.view().stand_in().unwrap();
        assert_eq!(switch.send_in(V1_5, &[stand_in]), []);
        assert_eq!(trace(), before, "{actions}");
        assert!(switch.dump_in(V1_5)[0].view().is_stand_in());
    }
}

#[test]
fn a_stand_in_keeps_a_masked_write_apart_from_its_own() {
    let flow = linked("reset_counts,actions=mod_vlan_vid:5,set_field:5/0x15->reg0,2");
    let (switch, stand_in) = (Switch::start(), [flow.view().stand_in().unwrap()]);
    assert_eq!(switch.send_in(V1_5, &stand_in), []);
    assert!(is_same(stand_in[0].view(), switch.dump_in(V1_5)[0].view()));
}

#[test]
fn what_1_0_cannot_carry_is_refused() {
    for (line, what) in [
        ("actions=meter:1", "a meter"),
        ("actions=1,meter:1", "a meter"),
        ("actions=goto_table:1", "goto_table"),
        ("actions=write_actions(1)", "the action set"),
        ("actions=push_vlan:0x88a8", "push_vlan"),
        ("actions=encap(nsh)", "encap"),
        ("importance=1,actions=1", "importance"),
        ("no_byte_counts,actions=1", "counters"),
    ] {
        let (flow, mut out): (Flow, _) = (linked(line), Default::default());
        let add = Message::FlowMod(FlowMod::add(flow.view()));
        let error = add.encode_as(V1_0, 1, &mut out).unwrap_err();
        assert!(error.to_string().contains(what), "{line}: {error}");
        assert!(out.is_empty());
    }
}
