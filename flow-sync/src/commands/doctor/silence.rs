//! Works out why a socket has given no answer.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::control;

#[derive(Clone)]
pub(super) struct Silence {
    /// The error of the request.
    pub(super) reason: String,
    pub(super) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    NotListening,
    Forbidden,
    /// A signal has stopped the process with this id.
    Stopped(i32),
    Unknown,
}

impl Silence {
    pub(super) async fn of(socket: &Path, error: &anyhow::Error) -> Self {
        let cause = match control::connect(socket).await {
            Ok(None) => Cause::NotListening,
            Ok(Some(stream)) => {
                let pid = stream.peer_cred().ok().and_then(|it| it.pid());
                (pid.filter(|&it| is_stopped(it))).map_or(Cause::Unknown, Cause::Stopped)
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Cause::Forbidden,
            Err(_) => Cause::Unknown,
        };
        let reason = match cause {
            Cause::Unknown => {
                format!("{error:#}; if it is only busy, try a longer --timeout first")
            }
            _ => format!("{error:#}"),
        };
        Self { reason, cause }
    }

    /// The command that gets an answer from the process, whose systemd unit is `unit`.
    pub(super) fn fix(&self, unit: &str) -> String {
        match self.cause {
            Cause::NotListening => format!("systemctl start {unit}"),
            Cause::Forbidden => "sudo --preserve-env=OVS_RUNDIR flow-sync doctor".to_owned(),
            Cause::Stopped(pid) => format!("kill -CONT {pid}"),
            Cause::Unknown => format!("systemctl restart {unit}"),
        }
    }
}

fn is_stopped(pid: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|it| it.lines().any(|line| line.starts_with("State:\tT")))
}
