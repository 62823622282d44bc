//! A progress bar on a terminal, for work that takes long enough to wonder about.

use std::convert::Infallible;
use std::future::pending;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use flow_programmer::{Programmer, Progress};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracing::Level;

use crate::input;

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {msg} ({elapsed})";
const BAR: &str = "{spinner} {msg} [{wide_bar}] {human_pos}/{human_len} ({elapsed})";

/// Dropping it clears the line.
pub struct Indicator {
    bar: ProgressBar,
    /// The thread that draws, which ends when its channel closes.
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Indicator {
    /// Stays hidden if it would garble a verbose log, or a file that is being typed in.
    pub fn reading(paths: &[PathBuf]) -> Self {
        let typed = io::stdin().is_terminal() && paths.iter().any(|path| input::is_stdin(path));
        let wanted = io::stderr().is_terminal() && !typed && !tracing::enabled!(Level::DEBUG);
        let bar = ProgressBar::hidden();
        show(&bar, "reading the files", None);
        let painter = if wanted { paint(bar.clone()) } else { None };
        Self { bar, painter }
    }

    pub async fn follow(&self, bridge: &Programmer) -> Infallible {
        if self.painter.is_none() {
            return pending().await;
        }
        loop {
            let (what, count) = match bridge.progress() {
                Some(Progress::Reading { done, total, .. }) => {
                    ("reading the switch", Some((done, total.max(done))))
                }
                Some(Progress::Writing { done, total, .. }) if done < total => {
                    ("sending", Some((done, total)))
                }
                Some(_) => ("committing", None),
                None => ("waiting for the switch", None),
            };
            show(&self.bar, what, count);
            tokio::time::sleep(TICK).await;
        }
    }
}

impl Drop for Indicator {
    fn drop(&mut self) {
        if let Some((running, painter)) = self.painter.take() {
            drop(running);
            let _ = painter.join();
        }
        self.bar.finish_and_clear();
    }
}

fn paint(bar: ProgressBar) -> Option<(mpsc::Sender<()>, JoinHandle<()>)> {
    let (running, stopped) = mpsc::channel::<()>();
    let goes_on = move |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let painter = thread::Builder::new().spawn(move || {
        if goes_on(DELAY) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            while goes_on(TICK) {
                bar.tick();
            }
        }
    });
    Some((running, painter.ok()?))
}

fn show(bar: &ProgressBar, what: &'static str, count: Option<(usize, usize)>) {
    bar.set_message(what);
    if let Ok(style) = ProgressStyle::with_template(count.map_or(SPINNER, |_| BAR)) {
        bar.set_style(style.progress_chars("=> "));
    }
    if let Some((done, total)) = count {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}
