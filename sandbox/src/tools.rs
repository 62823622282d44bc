//! Open vSwitch's command-line tools, aimed at the sandbox.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::process::{Command, Stdio};
use std::{iter, thread};

use crate::wait::PATIENCE;
use crate::{Error, Result, Sandbox};

const LONGEST_QUOTED_COMMAND: usize = 300;

impl Sandbox {
    /// Runs `ovs-vsctl` and returns its output.
    ///
    /// It waits for the switch to act on a change: pass `--no-wait` while the switch is down.
    pub fn vsctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        run(self.tool("ovs-vsctl").args(args), "")
    }

    /// Runs `ovs-ofctl -O OpenFlow13` and returns its output.
    pub fn ofctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        self.ofctl_with_input(args, "")
    }

    /// As [`ofctl`](Self::ofctl), with text for the tool to read as the file `-`.
    pub fn ofctl_with_input(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        stdin: &str,
    ) -> Result<String> {
        run(self.ofctl_tool("OpenFlow13").args(args), stdin)
    }

    /// As [`ofctl`](Self::ofctl), over another version of the protocol, such as `OpenFlow10`.
    pub fn ofctl_over(
        &self,
        version: &str,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<String> {
        run(self.ofctl_tool(version).args(args), "")
    }

    /// Runs `ovs-appctl` and returns its output. It asks the switch unless `-t` says otherwise.
    pub fn appctl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        run(self.tool("ovs-appctl").args(args), "")
    }

    /// Adds a bridge in secure fail mode, so with no flows.
    ///
    /// Its MAC address follows from its name, so its datapath id stays put as ports come and go.
    pub fn add_bridge(&self, name: &str) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let [a, b, c, d, e, ..] = hasher.finish().to_le_bytes();
        let hwaddr = format!("other_config:hwaddr=02:{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}");
        let configure = ["set", "bridge", name, "fail_mode=secure", &hwaddr];
        self.vsctl(["add-br", name, "--"].into_iter().chain(configure))?;
        Ok(())
    }

    /// Adds a dummy port that asks for the OpenFlow port number `ofport`.
    pub fn add_port(&self, bridge: &str, name: &str, ofport: u16) -> Result<()> {
        let request = format!("ofport_request={ofport}");
        let add = ["add-port", bridge, name, "--"];
        let configure = ["set", "interface", name, "type=dummy", &request];
        self.vsctl(add.into_iter().chain(configure))?;
        Ok(())
    }

    /// A bridge's flows as `ovs-ofctl` prints them: sorted, with port numbers and no statistics.
    pub fn dump_flows(&self, bridge: &str) -> Result<Vec<String>> {
        let dump = self.ofctl(["--no-stats", "--no-names", "dump-flows", bridge])?;
        let mut flows: Vec<_> = dump.lines().map(|line| line.trim().to_owned()).collect();
        flows.sort_unstable();
        Ok(flows)
    }

    fn ofctl_tool(&self, version: &str) -> Command {
        let mut command = self.tool("ovs-ofctl");
        command.args(["-O", version]);
        command
    }

    /// A tool that gives up on a daemon that never answers.
    fn tool(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.arg(format!("--timeout={}", PATIENCE.as_secs()));
        command
    }
}

/// Runs a command to its end and returns its standard output.
pub(crate) fn run(command: &mut Command, input: &str) -> Result<String> {
    let output = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .and_then(|mut child| {
            let stdin = child.stdin.take();
            thread::scope(|scope| {
                // Written from a second thread, or two full pipes would wait for each other.
                // A tool that stops reading says why in its own error.
                if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
                    scope.spawn(move || stdin.write_all(input.as_bytes()));
                }
                child.wait_with_output()
            })
        })
        .map_err(|cause| Error::io(format!("run `{}`", quote(command)), cause))?;
    if !output.status.success() {
        return Err(Error::Failed {
            command: quote(command),
            status: output.status,
            stderr: String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        });
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The command line, for an error message.
fn quote(command: &Command) -> String {
    let words = iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<_> = words.map(OsStr::to_string_lossy).collect();
    let mut line = words.join(" ");
    if let Some((end, _)) = line.char_indices().nth(LONGEST_QUOTED_COMMAND) {
        line.replace_range(end.., "...");
    }
    line
}
