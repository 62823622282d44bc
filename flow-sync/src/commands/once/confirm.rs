//! `apply --confirm`: a change stands only if the operator can still be heard after it.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flow_programmer::history::Undo;
use flow_programmer::{Builder, Programmer, Report};
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::output;
use crate::runtime::drive;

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
        change: &Report,
        builder: &Builder,
        timeout: Duration,
    ) -> Result<Vec<String>> {
        let attempt = || -> Result<Arc<Report>> {
            let (bridge, driver) = builder.clone().allow_empty(true).build()?;
            drive(driver, async { Ok(self.undo.run(&bridge, change).await?) })
        };
        let (began, mut result) = (Instant::now(), attempt());
        while result.is_err() && began.elapsed() < timeout {
            thread::sleep(RETRY_PAUSE);
            result = attempt();
        }
        let report = result.context("the change was not confirmed, but could not be undone")?;
        let held =
            (report.holds().iter()).map(|it| format!("not undone: {}: {}", it.text(), it.reason()));
        let unsaved = self.undo.finish().err().map(|it| it.to_string());
        Ok(output::first_warnings(held.chain(unsaved)))
    }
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
