//! Runs the examples as programs.

use std::env;
use std::process::{Child, ChildStdin, Command, ExitStatus};

use ovs_sandbox::{Sandbox, wait_until};
use serde_json::Value;

/// An example that finds its switch in this sandbox.
pub fn example(ovs: &Sandbox, name: &str) -> Command {
    ovs.command(build(name))
}

/// Returns the program's path. `cargo test --test agent` builds no examples, so one that is
/// already there may be stale. After `cargo test --workspace`, this compiles nothing.
fn build(name: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--example", name]);
    cargo.arg("--message-format=json-render-diagnostics");
    // Cargo set these for the test. Build scripts that watch them would run again.
    for (variable, _) in env::vars_os() {
        let text = variable.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&variable);
        }
    }
    let output = cargo.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let mut messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let path = messages.find_map(|it| it.unwrap()["executable"].as_str().map(str::to_owned));
    path.unwrap()
}

/// A process that is killed when this is dropped.
pub struct Running(Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// The pipe to standard input, which closes when it is dropped.
    pub fn input(&mut self) -> ChildStdin {
        self.0.stdin.take().unwrap()
    }

    /// Waits for the exit, and gives its status if that is a failure.
    pub fn finish(mut self) -> Result<(), ExitStatus> {
        let has_exited = || self.0.try_wait().unwrap().is_some();
        wait_until("the example to exit", has_exited).unwrap();
        let status = self.0.wait().unwrap();
        if status.success() {
            Ok(())
        } else {
            Err(status)
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
