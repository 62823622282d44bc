//! `flow-sync lint`

mod comments;
mod inputs;
mod overlaps;
mod random;
mod samples;
mod tables;

use std::fs;
use std::process::Command;

use serde_json::Value;

struct Linted {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Linted {
    /// The findings in its JSON, after a look at the exit code.
    #[track_caller]
    fn findings(&self) -> Vec<Value> {
        assert!(matches!(self.code, Some(0 | 1)), "{}", self.stderr);
        let json: Value = serde_json::from_str(&self.stdout).unwrap();
        let findings = json["findings"].as_array().unwrap().clone();
        assert_eq!(self.code == Some(1), !findings.is_empty());
        findings
    }

    /// Each finding as its line and its kind, such as `3 shadowed`.
    #[track_caller]
    fn brief(&self) -> Vec<String> {
        let brief = |it: &Value| format!("{} {}", it["line"], it["kind"].as_str().unwrap());
        self.findings().iter().map(brief).collect()
    }
}

/// Runs the command in a folder that has these files. There is no switch.
fn lint_files(files: &[(&str, &str)], args: &str) -> Linted {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_flow-sync"))
        .arg("lint")
        .args(args.split_whitespace())
        .current_dir(folder.path())
        .env_remove("CLICOLOR_FORCE")
        .output()
        .unwrap();
    Linted {
        code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn lint(lines: &[impl AsRef<str>], flags: &str) -> Linted {
    let text: String = lines.iter().flat_map(|it| [it.as_ref(), "\n"]).collect();
    lint_files(&[("a.flows", &text)], &format!("a.flows {flags}"))
}

#[track_caller]
fn assert_finds(lines: &[&str], expected: &[&str]) {
    assert_eq!(lint(lines, "--json").brief(), expected, "{lines:#?}");
}
