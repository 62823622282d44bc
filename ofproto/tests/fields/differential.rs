//! Every field and every spelling gives the bytes that ovs-ofctl leaves on the switch.

use ofproto::field::{DP_HASH, Field};
use ofproto::{Flow, Link, Match, MatchField, MatchView, PortNo};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use testkit::cases::fields::{SPELLINGS, common_fields, matches_for};
use testkit::openflow::{RawFlow, Switch, parse as flow};

fn switch_with_options() -> Switch {
    let switch = Switch::empty();
    let mappings = (0..64).map(|n| format!("{{class=0xffff,type={n},len=4}}->tun_metadata{n}"));
    switch.ofctl("add-tlv-map", &mappings.collect::<Vec<_>>().join(","));
    switch
}

/// Has ovs-ofctl load lines of rising priority, and checks our bytes for each against the dump.
fn load_and_compare(switch: &Switch, lines: &[String]) -> (Vec<Flow>, Vec<RawFlow>) {
    let dumped = switch.load_raw(lines);
    assert_eq!(dumped.len(), lines.len());
    let mut flows = Vec::new();
    for (line, dumped) in lines.iter().zip(&dumped) {
        let mut ours = flow(line);
        ours.fit_to_tlv_lengths(|_| Some(4));
        let canonical = MatchView::new(&dumped.fields).unwrap().canonical();
        assert!(
            canonical.view() == ours.view().matching(),
            "{line}\n{ours}\n{canonical}"
        );
        // The switch pads a short Geneve option to the length of its mapping.
        let is_short = |entry: MatchField| {
            entry.field().unwrap().name().starts_with("tun_metadata") && entry.value().len() < 4
        };
        if !canonical.view().iter().any(is_short) {
            assert_eq!(RawFlow::from(&ours), *dumped, "{line}");
        }
        flows.push(ours);
    }
    (flows, dumped)
}

/// Checks the matches as written, as we print them, and as ovs-ofctl prints them.
fn check(switch: &Switch, matches: &[String]) {
    let line = |(index, fields)| format!("priority={index},{fields},actions=drop");
    let lines: Vec<_> = matches.iter().enumerate().map(line).collect();
    let (flows, dumped) = load_and_compare(switch, &lines);

    let printed: Vec<_> = flows.iter().map(Flow::to_string).collect();
    let (flows_again, dumped_again) = load_and_compare(switch, &printed);
    for (index, line) in printed.iter().enumerate() {
        assert_eq!(flows_again[index], flows[index]);
        assert_eq!(dumped_again[index], dumped[index], "{line}");
    }

    let mut pasted = switch.printed();
    pasted.sort_by_cached_key(|line| flow(line).view().priority());
    // ovs-ofctl prints the GTP-U fields under names that it cannot read.
    for line in &mut pasted {
        *line = line.replace(",gtpu_", ",tun_gtpu_");
    }
    load_and_compare(switch, &pasted);
}

#[test]
fn every_field_exact_and_masked() {
    let matches: Vec<_> = common_fields().flat_map(matches_for).collect();
    check(&switch_with_options(), &matches);
}

#[test]
fn internal_fields_are_refused_as_the_switch_refuses_them() {
    let switch = Switch::empty();
    for fields in matches_for(*DP_HASH)
        .into_iter()
        .chain(["recirc_id=1".into()])
    {
        let line = format!("{},actions=drop", fields.parse::<Match>().unwrap());
        assert!(switch.refusal(&line).contains("OFPBRC_EPERM"), "{line}");
        let error = line.parse::<Flow>().unwrap_err();
        assert!(error.message().contains("for its own flows"), "{line}");
    }
}

#[test]
fn every_shorthand_and_legacy_spelling() {
    let matches: Vec<_> = SPELLINGS.split_whitespace().map(String::from).collect();
    check(&switch_with_options(), &matches);
}

/// Fields alone cannot show that the table has the switch's order.
#[test]
fn seeded_mixtures_of_fields_in_any_order() {
    let is_repetitive =
        |field: &Field| field.name().starts_with("tun_metadata") && field.name().len() > 13;
    let parts: Vec<_> = common_fields()
        .filter(|f| !is_repetitive(f))
        .flat_map(matches_for)
        .collect();
    let choices = proptest::collection::vec(proptest::sample::select(parts), 2..120);
    let mut seeded = TestRunner::deterministic();
    let mut mixture = || {
        let mut text = String::new();
        for part in choices.new_tree(&mut seeded).unwrap().current() {
            // ovs-ofctl refuses an option that is given twice.
            let is_repeat = part.starts_with("tun_metadata") && text.contains(&part[..13]);
            let longer = format!("{text},{part}");
            if !is_repeat && longer.parse::<Match>().is_ok() {
                text = longer;
            }
        }
        text
    };
    let matches: Vec<_> = (0..300).map(|_| mixture()).collect();
    check(&switch_with_options(), &matches);
}

#[test]
fn settings_and_named_ports() {
    let switch = Switch::empty();
    switch.add_port("patch-int", 7);
    let lines = [
        "add table=010 cookie=0xABCDEF idle_timeout=600,hard_timeout=0x700,importance=3 action=drop",
        "table=11,send_flow_rem,check_overlap,reset_counts,no_packet_counts,no_byte_counts,actions=",
        "table=12,in_port=patch-int,actions=drop",
        "table=253,priority=65535,actset_output=\"patch-int\" actions =drop",
    ];
    let mut flows = lines.map(flow);
    for flow in &mut flows {
        assert_eq!(flow.link(|_| Some(PortNo::new(7))), Link::Complete);
    }
    let ours: Vec<_> = flows.iter().map(RawFlow::from).collect();
    assert_eq!(switch.load_raw(lines), ours);
    assert_eq!(switch.load_raw(&flows), ours);
}
