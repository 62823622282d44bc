//! Past a limit, the refusal is short and names it, within 1 GiB of memory.

use std::fs::{self, File};
use std::process::Command;

use testkit::command::{Lab, Outcome};

/// Runs a shell command under the memory cap, with `flow-sync` as `$0`.
fn capped(lab: &Lab, script: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v 1048576; {script}")]);
    shell.arg(env!("CARGO_BIN_EXE_flow-sync"));
    lab.spawn_command(shell.current_dir(lab.path(""))).finish()
}

fn check(lab: &Lab, name: &str, text: &str) -> Outcome {
    fs::write(lab.path(name), text).unwrap();
    capped(lab, &format!("$0 check --json {name}"))
}

#[track_caller]
fn assert_brief_refusal(outcome: &Outcome, words: &str) {
    assert!(
        outcome.stdout.len() + outcome.stderr.len() < 8000,
        "a flood, for {words}"
    );
    let json = outcome.fails_with(words).json();
    assert!(json["error"].as_str().unwrap().contains(words), "{json}");
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn endless_and_huge_input_is_refused() {
    let lab = Lab::without_bridge();
    File::create(lab.path("huge.flows"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    for (script, words) in [
        ("$0 check --json /dev/zero", "longer than 1048576 bytes"),
        ("yes | $0 check --json -", "<stdin>:1:"),
        ("$0 check --json huge.flows", "limit of 1 GiB"),
        (
            "ln -s /dev/zero a.json; $0 check --json a.json",
            "limit of 64 MiB",
        ),
        (
            "truncate -s 33M a.toml; $0 check --json a.toml",
            "limit of 32 MiB",
        ),
        ("$0 decode --json /dev/zero", "at offset"),
        (
            "mkdir d; mkfifo d/a; $0 check --json d",
            "d/a: it is a pipe",
        ),
    ] {
        assert_brief_refusal(&capped(&lab, script), words);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let lab = Lab::without_bridge();
    let nested = |open: &str, close: &str| open.repeat(2000) + &close.repeat(2000);
    for (name, text, words) in [
        (
            "a",
            format!("actions={}", nested("clone(", ")")),
            "100 deep",
        ),
        (
            "a",
            format!("ip,actions={}", nested("ct(exec(", "))")),
            "`ct` can hold only",
        ),
        (
            "a",
            format!("actions={}", nested("write_actions(", ")")),
            "cannot be used here",
        ),
        (
            "a",
            format!("group_id=1,type=all,bucket={}", nested("clone(", ")")),
            "100 deep",
        ),
        ("a.json", nested("[", "]"), "limit of 64"),
        ("a.toml", format!("a={}", nested("{a=", "}")), "limit of 64"),
        (
            "a.toml",
            format!("{}a=1", "a.".repeat(2000)),
            "nested deeper",
        ),
        ("a.toml", "[a]\n".repeat(200_001), "limit of 200000 tables"),
    ] {
        assert_brief_refusal(&check(&lab, name, &text), words);
    }
}

#[test]
fn no_message_repeats_a_huge_token() {
    let lab = Lab::without_bridge();
    let overlay = r#"{"local_ip": "192.0.2.1", "#;
    for (name, template) in [
        ("a", "actions=@"),
        ("a", "actions=output:@"),
        ("a", "in_port=\"@\",actions=drop"),
        ("a", "reg0=@,actions=drop"),
        ("a", "group_id=1,type=all,bucket=output:@"),
        ("a", "meter=1,@"),
        ("a", "{class=@"),
        ("a.toml", "@ = 1"),
        ("a.toml", "local_ip = @"),
        ("a.json", &format!(r#"{overlay}"@": 1}}"#)),
        ("a.json", &format!(r#"{overlay}"patch_port": "@"}}"#)),
        ("a.json", &format!(r#"{overlay}"fdb": "tcp:@"}}"#)),
    ] {
        let text = template.replace('@', &"x".repeat(50_000));
        assert_brief_refusal(&check(&lab, name, &text), &format!("{name}:1:"));
    }
}

#[test]
fn a_mistake_far_into_a_line_keeps_its_column() {
    let text = format!("{}bogus=1,actions=drop", "ip,".repeat(10_000));
    assert_brief_refusal(&check(&Lab::without_bridge(), "a", &text), "a:1:30001");
}

#[test]
fn mistakes_stop_at_ten_and_warnings_at_a_hundred() {
    let lab = Lab::without_bridge();
    for number in 0..30 {
        lab.write(&format!("d/{number}"), &["actions=bogus"; 3]);
    }
    let json = lab.flow_sync("check d --json").exits(2).json();
    assert_eq!(json["mistakes"].as_array().unwrap().len(), 10);

    let overriding = numbered(1001, |port| format!("actions=output:{port}\n"));
    let outcome = check(&lab, "a", &overriding);
    assert_eq!(outcome.exits(0).stderr.lines().count(), 101);
    assert_eq!(outcome.json()["warnings"][100], "and 900 more warnings");
}

#[test]
fn decode_reports_only_the_first_hundred_malformed_messages() {
    let lab = Lab::without_bridge();
    let empty_flow_mod = [4, 14, 0, 8, 0, 0, 0, 0];
    fs::write(lab.path("a"), empty_flow_mod.repeat(300)).unwrap();
    let outcome = lab.flow_sync("decode a");
    assert_eq!(outcome.exits(2).stdout.lines().count(), 300);
    assert_eq!(outcome.stderr.lines().count(), 100);
}

#[test]
fn the_limit_on_values_stops_an_overlay_before_it_is_parsed() {
    let outcome = check(&Lab::without_bridge(), "a.json", &",".repeat(4_000_001));
    assert_brief_refusal(&outcome, "a.json:1:4000001");
    outcome.fails_with("limit of 4000000 values");
}
