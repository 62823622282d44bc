//! `apply --confirm`: a change stands only if the operator can still be heard after it.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flow_programmer::history::{Stage, Undo};
use flow_programmer::{Builder, Programmer, Report};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::control::{DaemonSocket, DaemonStatus, Reply, Request, SocketDir, ask_within};
use crate::output;
use crate::runtime::{block_on, drive};

/// Each would end or stop the process with the change in force.
const SIGNALS: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
];
const LONGEST_ANSWER: u64 = 4096;
/// A guard that has stalled must not keep the operator locked out.
const GUARD_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Why the change is undone, unless it is confirmed.
type Answer = Result<(), &'static str>;

/// A change that is about to be made, and the means to take it back.
pub(super) struct Trial {
    undo: Undo,
    answers: (Sender<Answer>, Receiver<Answer>),
}

impl Trial {
    pub(super) async fn begin(bridge: &Programmer) -> Result<Self> {
        let (undo, answers) = (Undo::prepare(bridge).await?, mpsc::channel());
        catch_signals(&answers.0).context("cannot watch for a hang-up")?;
        Ok(Self { undo, answers })
    }

    /// `show` prints the change. It has a thread of its own, as a terminal that has been cut off
    /// can block it for ever.
    pub(super) fn ask(&self, patience: Duration, show: impl FnOnce() + Send + 'static) -> Answer {
        let sender = self.answers.0.clone();
        let asking = thread::Builder::new().spawn(move || {
            show();
            let time = humantime::format_duration(patience);
            let _ = write!(io::stderr(), "Type yes within {time} to keep this change: ");
            let _ = sender.send(read_answer());
        });
        asking.map_err(|_| "the question could not be asked")?;
        let answer = self.answers.1.recv_timeout(patience);
        answer.unwrap_or(Err("there was no answer in time"))
    }

    /// It writes nothing to the terminal, and keeps trying for `timeout` if the switch is away.
    /// Returns what falls short.
    pub(super) fn undo(
        self,
        bridge: &str,
        change: &Report,
        builder: &Builder,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let attempt = || -> Result<Report> {
            let (bridge, driver) = self.undo.configure(builder.clone()).build()?;
            drive(driver, async { Ok(self.undo.run(&bridge, change).await?) })
        };
        let guards = match self.undo.empties_bridge() {
            true => block_on(pause_guards(bridge)).unwrap_or_default(),
            false => Vec::new(),
        };
        let (began, mut result) = (Instant::now(), attempt());
        while result.is_err() && began.elapsed() < timeout {
            thread::sleep(RETRY_PAUSE);
            result = attempt();
        }
        let untold = block_on(resume_guards(guards, result.is_ok())).err();
        let untold = untold.map(|it| format!("a guard may put the change back: {it:#}"));
        let report = result.context("the change was not confirmed, but could not be undone")?;
        let held =
            (report.holds().iter()).map(|it| format!("not undone: {}: {}", it.text(), it.reason()));
        let unsaved = self.undo.finish().err().map(|it| it.to_string());
        Ok(output::first_warnings(held.chain(unsaved).chain(untold)))
    }
}

/// Returns each guard, and whether it was running until now.
async fn pause_guards(bridge: &str) -> Result<Vec<(DaemonSocket, bool)>> {
    let mut guards = Vec::new();
    for socket in SocketDir::of(bridge)?
        .sockets()?
        .into_iter()
        .filter(|it| !it.1.has_files())
    {
        let restores = ask_within(socket.clone(), Request::WillRestore, GUARD_TIMEOUT).await;
        let _ = ask_within::<DaemonStatus>(socket.clone(), Request::Pause, GUARD_TIMEOUT).await;
        guards.push((socket, !matches!(restores, Ok(Some(false)))));
    }
    Ok(guards)
}

async fn resume_guards(guards: Vec<(DaemonSocket, bool)>, is_undone: bool) -> Result<()> {
    let stage = if is_undone { Stage::Done } else { Stage::End };
    let mut result = Ok(());
    for (socket, was_running) in guards {
        let told =
            ask_within::<Reply<()>>(socket.clone(), Request::Rollback(stage), GUARD_TIMEOUT).await;
        result = result.and(told.and_then(|it| Ok(it.unwrap_or(Ok(()))?)));
        if was_running {
            let resumed = ask_within::<DaemonStatus>(socket, Request::Resume, GUARD_TIMEOUT).await;
            result = result.and(resumed.map(drop));
        }
    }
    result
}

/// The listeners have a thread of their own, as they must outlast the runtime of the sync.
fn catch_signals(answers: &Sender<Answer>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for kind in SIGNALS {
        let _context = runtime.enter();
        let (mut listener, answers) = (
            signal(SignalKind::from_raw(kind.as_raw()))?,
            answers.clone(),
        );
        runtime.spawn(async move {
            listener.recv().await;
            let _ = answers.send(Err(match kind {
                Signal::HUP => "the terminal hung up",
                _ => "the command was interrupted",
            }));
        });
    }
    let listening = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().spawn(listening).map(drop)
}

/// An empty line is no answer, as Enter is how people find out whether a session is alive.
fn read_answer() -> Answer {
    let mut lines = io::stdin().lock().take(LONGEST_ANSWER).lines();
    match lines.find(|line| !line.as_ref().is_ok_and(|it| it.trim().is_empty())) {
        Some(Ok(line)) if line.trim().eq_ignore_ascii_case("yes") => Ok(()),
        Some(Ok(_)) => Err("the answer was not yes"),
        Some(Err(_)) | None => Err("the input ended with no answer"),
    }
}
