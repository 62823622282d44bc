//! Our bytes and our text, beside those of `ovs-ofctl` and the switch.

use ofproto::Flow;
use ofproto::action::Action;
use testkit::cases::actions::{REFUSED, accepted_lines, field_lines};
use testkit::openflow::{BRIDGE, Switch, linked, parse};

use crate::MAX_NESTING;

fn assert_same(what: &str, lines: &[String], ours: &[Flow], dumped: &[Flow]) {
    assert_eq!(ours.len(), dumped.len(), "{what}");
    let bytes = |flow: &Flow| flow.view().instructions().as_bytes().to_vec();
    let mut differences = String::new();
    for ((line, ours), dumped) in lines.iter().zip(ours).zip(dumped) {
        // The switch writes a tunnel option's mapped length into headers that have no value, and
        // ovs-ofctl gives the output in an `enqueue` a length that means nothing.
        let has_noise = line.contains("enqueue")
            || line.contains("tun_metadata")
                && ["move:", "push:", "delete_field", "learn("]
                    .iter()
                    .any(|text| line.contains(text));
        let canonical = bytes(&dumped.view().canonical());
        let (ours, dumped) = (bytes(ours), bytes(dumped));
        if ours != canonical || (ours != dumped && !has_noise) {
            differences += &format!("{line}\n  ours   {ours:02x?}\n  dumped {dumped:02x?}\n");
        }
    }
    assert!(differences.is_empty(), "{what}:\n{differences}");
}

/// Checks flows that are in order of table and priority.
fn compare(lines: &[String]) {
    let switch = Switch::start();
    let ours: Vec<_> = lines.iter().map(|line| linked(line)).collect();
    let dumped = switch.load(lines);
    assert_same("added by ovs-ofctl", lines, &ours, &dumped);
    assert_same("sent as our bytes", lines, &ours, &switch.send(&ours));
    assert_same("printed with names", lines, &ours, &switch.load(&ours));
    assert_same("printed from the dump", lines, &ours, &switch.load(&dumped));

    let reread: Vec<_> = dumped
        .iter()
        .map(|flow| linked(&flow.to_string()))
        .collect();
    assert_same("read back by us", lines, &reread, &dumped);
    for flow in &dumped {
        assert!(!flow.to_string().contains("raw_"), "{flow}");
    }
}

#[test]
fn every_form_of_every_action_agrees_with_the_switch() {
    compare(&accepted_lines());
}

#[test]
fn every_action_has_a_case() {
    let text = accepted_lines().join("\n").to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    // ovs-ofctl does not read these two.
    for keyword in
        Action::keywords().filter(|&word| !matches!(word, "raw_action" | "dec_ttl_silent"))
    {
        assert!(words.contains(&keyword), "no case uses {keyword}");
    }
}

#[test]
fn every_field_can_be_read_and_written_as_on_the_switch() {
    compare(&field_lines());
}

#[test]
fn what_ovs_ofctl_prints_reads_as_it_does_to_ovs_ofctl() {
    let switch = Switch::start();
    // It cannot print these, or prints what it cannot read.
    let mut lines = accepted_lines();
    lines.retain(|line| {
        ![
            "debug_",
            "learn(ct_state",
            "nsh_spi[]",
            "nsh_si[0..3]",
            "0x0102)",
            "ip_frag=first",
        ]
        .iter()
        .any(|it| line.contains(it))
    });
    switch.load(&lines);
    let printed = switch.sandbox.dump_flows(BRIDGE).unwrap();
    let mut ours: Vec<_> = printed.iter().map(|line| linked(line)).collect();
    ours.sort_by_key(|flow| flow.view().priority());
    assert_same("as ovs-ofctl prints", &lines, &ours, &switch.load(&printed));
}

#[test]
fn what_the_switch_refuses_is_refused_with_the_fix() {
    let switch = Switch::start();
    let mut faults = Vec::new();
    for (line, fix) in REFUSED {
        match line.parse::<Flow>() {
            Err(error) if error.to_string().contains(fix) => {}
            other => faults.push(format!("{line}: wanted `{fix}`, got {other:?}")),
        }
        if switch.sandbox.ofctl(["add-flow", BRIDGE, line]).is_ok() {
            faults.push(format!("{line}: the switch takes it"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn nesting_ends_where_it_does_for_ovs_ofctl() {
    let nested = |depth| format!("actions={}1{}", "clone(".repeat(depth), ")".repeat(depth));
    compare(&[nested(MAX_NESTING - 1)]);
    for depth in [MAX_NESTING, 10_000] {
        let error = nested(depth).parse::<Flow>().unwrap_err();
        assert!(
            error.message().contains("nested more than 100 deep"),
            "{error}"
        );
    }
    let too_deep = ["add-flow", BRIDGE, &nested(MAX_NESTING)];
    assert!(Switch::start().sandbox.ofctl(too_deep).is_err());
}

#[test]
fn a_dump_in_openflow_1_0_loads_and_does_the_same() {
    let switch = Switch::start();
    let old = |args: &[&str]| switch.sandbox.ofctl_over("OpenFlow10", args).unwrap();
    old(&[
        "add-flow",
        BRIDGE,
        "in_port=1,actions=strip_vlan,2,mod_vlan_vid:7,enqueue:3:0",
    ]);
    let pasted = old(&["dump-flows", BRIDGE]);
    let trace = |switch: &Switch| {
        ["in_port=1", "in_port=1,dl_vlan=5,dl_vlan_pcp=3"].map(|packet| {
            let trace = switch
                .sandbox
                .appctl(["ofproto/trace", BRIDGE, packet])
                .unwrap();
            trace.lines().last().unwrap().to_owned()
        })
    };
    let before = trace(&switch);
    assert!(before[1].contains("pop_vlan"), "{before:?}");
    switch.send(&[parse(pasted.lines().nth(1).unwrap())]);
    assert_eq!(trace(&switch), before);
}
