//! What a daemon can be asked.

use flow_programmer::guard::Forget;
use flow_programmer::history::Stage;

use super::Role;

const LINES: [(Request, &str); 15] = [
    (Request::Status, "status\n"),
    (Request::Pause, "pause\n"),
    (Request::Resume, "resume\n"),
    (Request::Reload, "reload\n"),
    (Request::Forget(Forget::Held), "forget held\n"),
    (Request::Forget(Forget::Unconfirmed), "forget unconfirmed\n"),
    (Request::Forget(Forget::All), "forget all\n"),
    (Request::Rollback(Stage::Begin), "rollback begin\n"),
    (Request::Rollback(Stage::Done), "rollback done\n"),
    (Request::Rollback(Stage::End), "rollback end\n"),
    (Request::WillRestore, "will restore\n"),
    (Request::AwaitRestore, "await restore\n"),
    (Request::StepAside, "step aside\n"),
    (Request::HostStatus, "host status\n"),
    (Request::HostReload, "host reload\n"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Status,
    Pause,
    Resume,
    Reload,
    Forget(Forget),
    Rollback(Stage),
    /// Whether it would restore the bridge after a restart, as it does unless it is paused.
    WillRestore,
    /// It answers once the switch has all that can be restored.
    AwaitRestore,
    /// A daemon that belongs to `flow-sync host` stops, and hangs up when it has.
    StepAside,
    HostStatus,
    HostReload,
}

impl Request {
    pub(super) fn line(self) -> &'static str {
        LINES.iter().find(|it| it.0 == self).map_or("\n", |it| it.1)
    }

    pub fn from_line(line: &str) -> Option<Self> {
        LINES.iter().find(|it| it.1 == line).map(|it| it.0)
    }

    pub fn is_for(self, role: Role) -> bool {
        match self {
            Self::HostStatus | Self::HostReload => role == Role::HOST,
            _ if role == Role::HOST => false,
            Self::Reload => role.has_files(),
            Self::Forget(_) | Self::Rollback(_) => !role.has_files(),
            _ => true,
        }
    }

    /// The daemons that it is for, in a message.
    pub(super) fn audience(self) -> &'static str {
        match self {
            Self::Reload => "`flow-sync run`",
            Self::Forget(_) => "`flow-sync guard`",
            _ => "`flow-sync run` or `guard`",
        }
    }
}
