//! The process that cleans up after a sandbox, however its owner ends.
//!
//! No destructor runs after `kill -9`, but the kernel still closes the owner's pipes. So a small
//! shell waits on one. It leads a process group that all of the sandbox's processes join, which
//! lets it kill them without knowing their ids, and keeps it clear of the terminal's Ctrl-C.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use crate::{Error, Result};

/// The watcher makes the folder itself, so that the folder is never unwatched. It ignores HUP,
/// which the kernel sends to an orphaned group that has a stalled member. The kill comes last
/// because it includes the watcher; until then a daemon can add a file, hence the retries.
const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM PIPE TTIN TTOU
dir=$(mktemp -d "$1/ovs-sandbox-XXXXXX" 2>&1) || { printf %s "$dir"; exit 1; }
printf %s "${dir##*/}"
exec >/dev/null
read -r _
for _ in 1 2 3 4 5; do rm -rf "$dir" && break; done
kill -s KILL 0
"#;

/// A Unix socket's path holds 107 bytes. This leaves room for our folder and a socket's name.
const LONGEST_PARENT: usize = 50;

#[derive(Debug)]
pub(crate) struct Watcher {
    process: Child,
    dir: PathBuf,
}

impl Watcher {
    pub(crate) fn start(search_path: &OsStr) -> Result<Self> {
        let start_in = |parent: &Path| {
            Self::start_in(parent, search_path).map_err(|cause| {
                let parent = parent.display();
                Error::io(format!("make a folder in {parent} (see TMPDIR)"), cause)
            })
        };
        match path::absolute(env::temp_dir()) {
            Ok(parent) if parent.as_os_str().len() <= LONGEST_PARENT => start_in(&parent),
            _ => start_in(Path::new("/tmp")),
        }
    }

    fn start_in(parent: &Path, search_path: &OsStr) -> io::Result<Self> {
        let mut process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "ovs-sandbox-watcher"])
            .arg(parent)
            .env_clear()
            .env("PATH", search_path)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut answer = String::new();
        if let Some(mut stdout) = process.stdout.take() {
            stdout.read_to_string(&mut answer)?;
        }
        if !answer.starts_with("ovs-sandbox-") {
            process.wait()?;
            return Err(io::Error::other(answer));
        }
        let dir = parent.join(answer);
        Ok(Self { process, dir })
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes the command's process one of those that the watcher kills.
    pub(crate) fn adopt(&self, command: &mut Command) {
        command.process_group(self.process.id().cast_signed());
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // Closing the pipe may not wake the watcher: another thread's fork can hold a copy of it.
        if let Some(stdin) = &mut self.process.stdin {
            let _ = stdin.write_all(b"\n");
        }
        let _ = self.process.wait();
        // In case the watcher itself was killed.
        let _ = fs::remove_dir_all(&self.dir);
    }
}
