//! The verbs, and the flags of each, as the help lists them.

use std::collections::BTreeSet;

use testkit::command::Lab;

use crate::records::assert_none_is_gone;

#[test]
fn every_verb_and_flag_is_still_there() {
    let lab = Lab::without_bridge();
    let help = |verb: &str| lab.flow_sync(&format!("{verb} -h")).exits(0).stdout.clone();
    let mut found = BTreeSet::from_iter(flags("flow-sync", &help("")));
    for verb in lab.verbs() {
        let command = format!("flow-sync {verb}");
        found.extend(flags(&command, &help(&verb)));
        found.insert(command);
    }
    assert_none_is_gone("flags.txt", &found);
}

/// A line for each spelling of each flag, and for each value that it or an argument offers.
fn flags(command: &str, help: &str) -> Vec<String> {
    let mut found = Vec::new();
    for line in help.lines() {
        if !line.starts_with("  -") && !line.starts_with("      --") {
            continue;
        }
        let usage = line.trim_start().split("  ").next().unwrap();
        let (names, value) = match usage.split_once(" <") {
            Some((names, _)) => (names, " VALUE"),
            None => (usage, ""),
        };
        for name in names.split(", ") {
            found.push(format!("{command} {name}{value}"));
        }
    }
    let unwrapped = Vec::from_iter(help.split_whitespace()).join(" ");
    for rest in unwrapped.split("[possible values: ").skip(1) {
        let (values, _) = rest.split_once(']').unwrap();
        for value in values.split(", ") {
            found.push(format!("{command} offers the value {value}"));
        }
    }
    found
}
