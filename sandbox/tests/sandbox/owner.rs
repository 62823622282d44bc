//! A sandbox in a process of its own, whose environment and death a test can choose.
//!
//! The owner is this test binary, run again for the calling test alone.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, process, thread};

use ovs_sandbox::{Sandbox, wait_until};
use rustix::process::{Pid, Signal, kill_process_group};

const ROLE: &str = "SANDBOX_TEST_OWNER";
const READY: &str = "owner is ready in ";

pub struct Owner {
    process: Child,
    pub dir: PathBuf,
}

impl Owner {
    /// Starts an owner with the environment that `configure` gives it. The owner calls `prepare`
    /// on its sandbox, and then waits to be told how to end.
    pub fn start(configure: impl FnOnce(&mut Command), prepare: impl FnOnce(&Sandbox)) -> Self {
        if env::var_os(ROLE).is_some() {
            be_the_owner(prepare);
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "--nocapture", thread::current().name().unwrap()])
            .env(ROLE, "1")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        configure(&mut command);
        let mut process = command.spawn().unwrap();
        let dir = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| Some(PathBuf::from(line.unwrap().split_once(READY)?.1)));
        match dir {
            Some(dir) => Self { process, dir },
            None => panic!("the owner failed: {:?}", process.wait_with_output()),
        }
    }

    /// Signals the owner's process group, as a terminal does, and waits for the owner to end.
    pub fn signal(&mut self, signal: Signal) -> ExitStatus {
        kill_process_group(Pid::from_child(&self.process), signal).unwrap();
        self.process.wait().unwrap()
    }

    /// Tells the owner to `panic` or to `exit` without unwinding, and waits for it to end.
    pub fn tell(&mut self, ending: &str) -> ExitStatus {
        writeln!(self.process.stdin.as_mut().unwrap(), "{ending}").unwrap();
        self.process.wait().unwrap()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn be_the_owner(prepare: impl FnOnce(&Sandbox)) -> ! {
    let ovs = crate::sandbox_with_a_flow();
    prepare(&ovs);
    println!("{READY}{}", ovs.dir().display());
    match io::stdin().lines().next() {
        Some(Ok(ending)) if ending == "panic" => panic!("as told"),
        _ => process::exit(0),
    }
}

/// The live processes in a sandbox's process group: its watcher, its daemons and its commands.
pub struct Members {
    group: String,
    dir: PathBuf,
}

impl Members {
    pub fn of(dir: &Path) -> Self {
        let switch = fs::read_to_string(dir.join("ovs-vswitchd.pid")).unwrap();
        Self {
            group: live_group(&Path::new("/proc").join(switch.trim())).unwrap(),
            dir: dir.to_owned(),
        }
    }

    pub fn count(&self) -> usize {
        fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| live_group(&entry.ok()?.path()))
            .filter(|group| *group == self.group)
            .count()
    }

    pub fn wait_until_all_is_gone(&self) {
        wait_until("the processes to end", || self.count() == 0).unwrap();
        assert!(!self.dir.exists());
    }
}

/// The process group of the process that has this folder in `/proc`, unless it is a zombie.
fn live_group(process: &Path) -> Option<String> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let (state, group) = (fields.next()?, fields.nth(1)?);
    (state != "Z").then(|| group.to_owned())
}
