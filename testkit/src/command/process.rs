//! A `flow-sync` process, and how it ended.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::{fs, thread};

use ovs_sandbox::wait_until;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Killed when dropped. Its output goes to files, which never fill up as pipes do.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    log_lines_seen: usize,
}

impl Process {
    pub(super) fn spawn(command: &mut Command, output_dir: &Path) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(output_dir).unwrap());
        command.stdout(stdout.reopen().unwrap());
        command.stderr(stderr.reopen().unwrap());
        Self {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
            log_lines_seen: 0,
        }
    }

    /// Writes to a standard input that was set up as a pipe.
    pub fn feed(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap_or_default()
    }

    /// Waits for a line with `needle` that comes after the line of the previous wait.
    #[track_caller]
    pub fn wait_for_log(&mut self, needle: &str) {
        let mut found = None;
        wait_until(&format!("a log line with {needle:?}"), || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let log = self.log();
            let mut unseen = log.lines().skip(self.log_lines_seen);
            found = unseen.position(|line| line.contains(needle));
            found.is_some() || has_exited
        })
        .unwrap();
        let Some(skipped) = found else {
            panic!("flow-sync exited without logging {needle:?}");
        };
        self.log_lines_seen += skipped + 1;
    }

    /// Waits until the log holds `needle`, wherever.
    #[track_caller]
    pub fn wait_for_mention(&self, needle: &str) {
        let what = format!("a mention of {needle:?}");
        wait_until(&what, || self.log().contains(needle)).unwrap();
    }

    /// Closes standard input and waits for the exit.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        drop(self.child.stdin.take());
        let has_exited = || self.child.try_wait().unwrap().is_some();
        wait_until("flow-sync to exit", has_exited).unwrap();
        Outcome {
            status: self.child.wait().unwrap(),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: self.log(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("flow-sync's log:\n{}", self.log());
        }
    }
}

#[derive(Debug)]
#[must_use = "check the exit code"]
pub struct Outcome {
    status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The exit code, unless a signal ended the process.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.status.code(), Some(code), "{self:#?}");
        self
    }

    /// Checks that standard output or standard error holds `needle`.
    #[track_caller]
    pub fn says(&self, needle: &str) -> &Self {
        let is_said = self.stdout.contains(needle) || self.stderr.contains(needle);
        assert!(is_said, "no {needle:?} in {self:#?}");
        self
    }

    /// Checks for exit code 2, with `needle` on standard error.
    #[track_caller]
    pub fn fails_with(&self, needle: &str) -> &Self {
        assert!(self.stderr.contains(needle), "no {needle:?} in {self:#?}");
        self.exits(2)
    }

    /// Standard output, which must be one JSON object and nothing else.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(object @ Value::Object(_)) => object,
            _ => panic!("not one JSON object: {self:#?}"),
        }
    }

    /// Checks the counts of `--json`. Those that are not named must be zero.
    #[track_caller]
    pub fn counts(&self, expected: &[(&str, usize)]) -> &Self {
        let json = self.json();
        for name in ["added", "modified", "deleted", "unchanged", "held"] {
            let named = expected.iter().find(|(key, _)| *key == name);
            let count = named.map_or(0, |(_, count)| *count);
            assert_eq!(json[name], count, "{name} in {json:#}");
        }
        self
    }

    /// Checks how many ports `--json` counts as added, modified and deleted.
    #[track_caller]
    pub fn port_counts(&self, expected: [usize; 3]) -> &Self {
        let json = self.json();
        let counts = ["ports_added", "ports_modified", "ports_deleted"].map(|name| &json[name]);
        assert_eq!(
            counts,
            expected.each_ref().map(|n| json!(n)).each_ref(),
            "{json:#}"
        );
        self
    }
}
