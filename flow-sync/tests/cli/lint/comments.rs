//! Silencing a finding.

use super::{assert_finds, lint};

const WIDE: &str = "priority=9,ip,actions=drop";

#[test]
fn a_comment_silences_its_own_line_or_the_next_and_only_its_kinds() {
    assert_finds(
        &[
            WIDE,
            "priority=1,tcp,actions=1  # lint: allow shadowed",
            "priority=2,tcp,actions=1",
            "# lint: allow shadowed -- kept for the day that the drop goes",
            "# More about this flow.",
            "priority=3,tcp,actions=1",
            "priority=4,tcp,actions=group:1  # old # lint: allow undefined",
            "priority=5,tcp,actions=group:1  #lint: allow undefined, shadowed (see above)",
            "# priority=6,udp,actions=1  # lint: allow shadowed",
            "priority=6,tcp,actions=1",
        ],
        &["3 shadowed", "7 shadowed", "10 shadowed"],
    );
}

#[test]
fn either_flow_of_an_ambiguous_pair_and_any_flow_of_a_table_can_have_the_comment() {
    assert_finds(
        &[
            "tcp,actions=1  # lint: allow ambiguous",
            "ip,actions=2",
            "table=5,tcp,actions=goto_table:6",
            "table=5,udp,actions=1  # lint: allow unreachable",
            "table=6,tcp,actions=1",
        ],
        &[],
    );
}

#[test]
fn a_mistyped_comment_is_an_error_with_its_place_and_the_fix() {
    for (comment, fix) in [
        (
            "allow shadowd",
            "`shadowd` is not a kind of finding; use one of shadowed, ",
        ),
        ("allow shadowed for now", "put `--` before a reason"),
        ("allow", "write it as `# lint: allow shadowed`"),
        ("ignore shadowed", "write it as `# lint: allow shadowed`"),
    ] {
        let linted = lint(&[WIDE, &format!("# lint: {comment}")], "");
        assert_eq!(linted.code, Some(2));
        let says = |text| linted.stderr.contains(text);
        assert!(says("a.flows:2: ") && says(fix), "{}", linted.stderr);
    }
}

#[test]
fn a_flag_silences_a_kind_everywhere() {
    let lines = [WIDE, "priority=1,tcp,actions=group:1,goto_table:1"];
    let linted = lint(&lines, "--json --allow shadowed,undefined");
    assert_eq!(linted.brief(), ["2 empty_table"]);
    let mistyped = lint(&lines, "--allow shadow");
    assert_eq!(mistyped.code, Some(2));
    assert!(mistyped.stderr.contains("--allow: `shadow` is not a kind"));
}
