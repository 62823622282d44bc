//! `apply` sends a large file while it parses it, and `run` parses only what has changed. Neither
//! may alter the result.

use testkit::command::{DROP, EXTRA, Lab};

fn numbered(count: usize) -> Vec<String> {
    let line = |key| format!("table=7,reg0={key},actions=output:vm1");
    (1..=count).map(line).collect()
}

fn and(lines: &[String], more: &[&str]) -> Vec<String> {
    let more = more.iter().map(|it| it.to_string());
    lines.iter().cloned().chain(more).collect()
}

/// What ovs-ofctl makes of the files on a switch of its own.
fn as_ofctl_has_it(files: &[&[String]]) -> Vec<String> {
    let lab = Lab::new();
    files.iter().for_each(|lines| lab.add_flows(lines));
    lab.flows()
}

#[test]
fn a_bad_last_line_leaves_an_empty_bridge_empty() {
    let lab = Lab::new();
    for last in [
        "actions=outptu:1",
        "actions=group:7",
        "tun_metadata0=5,actions=drop",
    ] {
        lab.write("large.flows", &and(&numbered(5000), &[last]));
        lab.flow_sync("apply br0 large.flows")
            .fails_with("large.flows:5001");
        assert_eq!(lab.flows(), [""; 0]);
    }
}

#[test]
fn late_lines_that_edit_early_ones_take_effect_in_one_commit() {
    for last in [
        "table=7,reg0=1,actions=drop",
        "delete table=7,reg0=2",
        "modify table=7,reg0=0/1,actions=output:2",
    ] {
        let (lab, lines) = (Lab::new(), and(&numbered(3000), &[last]));
        lab.write("large.flows", &lines);
        let witness = lab.witness();
        lab.flow_sync("apply br0 large.flows").exits(0);
        assert_eq!(witness.bundles().len(), 1);
        assert_eq!(lab.flows(), as_ofctl_has_it(&[&lines]));
    }
}

#[test]
fn any_run_of_edits_gives_the_bridge_that_a_fresh_start_would() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(7));
    let mut files = [numbered(50), and(&[], &[DROP])];
    let write = |files: &[Vec<String>; 2], index: usize| {
        lab.write(&format!("rules/{index}.flows"), &files[index]);
    };
    (0..2).for_each(|index| write(&files, index));
    let _daemon = lab.run("rules");
    for step in 0..24 {
        let (index, key) = (usize::from(step % 3 == 2), random.usize(1..=6));
        let (lines, table) = (&mut files[index], 7 + index);
        let new = match step % 4 {
            0 => format!("table={table},reg0={key},actions=output:{step}"),
            1 => format!("delete table={table},reg0={key}"),
            2 => lines[random.usize(..lines.len())].clone(),
            _ => lines.remove(random.usize(..lines.len())),
        };
        lines.insert(
            random.usize(..=lines.len()),
            new.replace("output:0", "drop"),
        );
        write(&files, index);
        lab.flow_sync("reload br0").exits(0);
        lab.flow_sync("diff br0 rules --exclusive").exits(0);
    }
    assert_eq!(lab.flows(), as_ofctl_has_it(&[&files[0], &files[1]]));
}

#[test]
fn a_line_that_has_moved_is_reported_at_its_new_place() {
    let lab = Lab::new();
    lab.write("rules/a.flows", &numbered(10));
    let _daemon = lab.run("rules");
    lab.write(
        "rules/a.flows",
        &[&["# one".into(), "# two".into()], &numbered(10)[..]].concat(),
    );
    lab.flow_sync("reload br0").exits(0);
    lab.write("rules/b.flows", &["table=7,reg0=4,actions=drop"]);
    lab.flow_sync("reload br0").fails_with("a.flows:6");
}

#[test]
fn a_file_that_was_refused_is_submitted_again_when_only_another_changes() {
    let lab = Lab::new();
    lab.write("rules/a.flows", &[DROP]);
    let _daemon = lab.run("rules");
    let user = "table=5, actions=group:7";
    lab.write("rules/a.flows", &[DROP, EXTRA, user]);
    lab.flow_sync("reload br0").fails_with("a.flows:3");
    lab.write("rules/b.flows", &["group_id=7,type=all"]);
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&[DROP, EXTRA, user]);
}

#[test]
fn a_new_tlv_mapping_is_checked_against_the_files_that_have_not_changed() {
    let lab = Lab::new();
    let mapping = |length| {
        [format!(
            "{{class=0x102,type=0x80,len={length}}}->tun_metadata0"
        )]
    };
    lab.write(
        "rules/a.flows",
        &["tun_metadata0=0x1122334455,actions=drop"],
    );
    lab.write("rules/b.flows", &mapping(8));
    let _daemon = lab.run("rules");
    lab.flow_sync("reload br0").exits(0);
    lab.write("rules/b.flows", &mapping(4));
    lab.flow_sync("reload br0")
        .fails_with("a.flows:1")
        .fails_with("takes 5 bytes");
}

#[test]
fn a_new_line_with_another_cookie_replaces_a_line_that_stays() {
    let (lab, first) = (Lab::new(), "priority=4,ip,actions=output:vm1");
    lab.write("main.flows", &[first]);
    let _daemon = lab.run("main.flows");
    lab.write(
        "main.flows",
        &[first, "cookie=2,priority=4,ip,actions=drop"],
    );
    lab.flow_sync("reload br0").exits(0);
    lab.assert_flows(&["cookie=0x2, priority=4,ip actions=drop"]);
}
