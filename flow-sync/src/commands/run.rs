//! `flow-sync run`

use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use flow_programmer::{Builder, Cause, Error, Programmer, Report};
use ofproto::Cookie;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tracing::{error, info, warn};

use super::{Verdict, drive, until_stopped};
use crate::cli::Run;
use crate::failure;
use crate::input::{self, Extent, Input, Watcher};

/// The switch may refuse files for a reason that passes, such as a full table.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// The next thing that will happen to the last files that were read.
type Sequel = Pin<Box<dyn Future<Output = Step>>>;

enum Step {
    Settled(Result<Arc<Report>, Error>),
    Retry,
}

pub fn run(args: &Run) -> Result<Verdict> {
    let builder = args
        .ownership
        .configure(args.switch.builder()?)
        .observe(args.observe)
        .monitor(!args.no_monitor);
    let (bridge, driver) = args
        .audit_interval
        .into_iter()
        .fold(builder, Builder::audit_interval)
        .build()?;
    drive(driver, until_stopped(serve(bridge, args)))
}

async fn serve(bridge: Programmer, args: &Run) -> Result<Verdict> {
    let mut hangup = signal(SignalKind::hangup())?;
    let mut files = FileSource::start(bridge, args).await?;
    loop {
        tokio::select! {
                   _ = hangup.recv() => files.watcher.request(),
                   // Until the switch has judged the first files, there is nothing else to fall back on.
        () = files.watcher.changed(), if files.judged_once => files.reload().await,
                   step = &mut files.sequel => files.take(step).await?,
               }
    }
}

/// Feeds the files to the programmer, and holds on to the last good state when they go bad.
struct FileSource {
    bridge: Programmer,
    paths: Vec<PathBuf>,
    /// Standard input and pipes can be read only once.
    read_once: Vec<Input>,
    allow_empty: bool,
    overlay_cookie: Cookie,
    watcher: Watcher,
    sequel: Sequel,
    /// Every scope that may still hold something.
    scopes: BTreeSet<String>,
    /// The files that had contents when they last parsed.
    extents: BTreeMap<String, Extent>,
    judged_once: bool,
    accepted_once: bool,
    retry_delay: Duration,
    complaint: Option<String>,
}

impl FileSource {
    async fn start(bridge: Programmer, args: &Run) -> Result<Self> {
        let (once, paths): (Vec<PathBuf>, Vec<PathBuf>) = args
            .files
            .paths
            .iter()
            .cloned()
            .partition(|path| input::is_stream(path));
        let overlay_cookie = args.ownership.overlay_cookie();
        let mut source = Self {
            read_once: load(once, overlay_cookie).await?,
            overlay_cookie,
            bridge,
            watcher: Watcher::new(&paths),
            paths,
            allow_empty: args.ownership.allow_empty,
            sequel: Box::pin(pending()),
            scopes: BTreeSet::new(),
            extents: BTreeMap::new(),
            judged_once: false,
            accepted_once: false,
            retry_delay: FIRST_RETRY,
            complaint: None,
        };
        let inputs = load(source.paths.clone(), overlay_cookie).await?;
        source.submit(inputs)?;
        source.bridge.start();
        Ok(source)
    }

    async fn reload(&mut self) {
        (self.retry_delay, self.complaint) = (FIRST_RETRY, None);
        self.retry().await;
    }

    async fn retry(&mut self) {
        self.watcher.mark_loaded();
        let inputs = load(self.paths.clone(), self.overlay_cookie).await;
        // What changed while it was read may be a mixture. The watcher will ask again.
        if !self.watcher.is_stale()
            && let Err(error) = inputs.and_then(|inputs| self.submit(inputs))
        {
            self.complain(&error);
        }
    }

    fn submit(&mut self, mut inputs: Vec<Input>) -> Result<()> {
        inputs
            .iter()
            .try_for_each(|input| self.check_whole(input))?;
        let filled = inputs.iter().filter(|input| !input.contents.is_empty());
        let extents = filled
            .map(|input| (input.name.clone(), input.extent))
            .collect();
        inputs.extend(self.read_once.iter().cloned());
        self.scopes
            .extend(inputs.iter().map(|input| input.name.clone()));

        if self.complaint.is_none() {
            input::warnings(&inputs)
                .iter()
                .for_each(|warning| warn!("{warning}"));
        }
        let revision = input::submit(&self.bridge, inputs, &self.scopes)?;
        self.sequel = Box::pin(async { Step::Settled(revision.settled().await) });
        self.extents = extents;

        Ok(())
    }

    /// A file that was cut off can still parse, and would then delete or change flows.
    fn check_whole(&self, input: &Input) -> Result<()> {
        let (name, now) = (&input.name, input.extent);
        let Some(before) = self.extents.get(name) else {
            return Ok(());
        };
        if now.bytes == 0 && !self.allow_empty {
            bail!(
                "{name} is now empty, and may be half-written; if that is meant, put a comment in it"
            );
        }
        if (1..before.bytes).contains(&now.bytes)
            && before.ends_with_newline
            && !now.ends_with_newline
        {
            bail!(
                "{name} looks half-written: it is shorter and stops in mid-line; if it is whole, end it with a newline"
            );
        }
        Ok(())
    }

    async fn take(&mut self, step: Step) -> Result<()> {
        self.sequel = Box::pin(pending());
        let first = !std::mem::replace(&mut self.judged_once, true);
        match step {
            Step::Retry if !self.watcher.is_stale() => self.retry().await,
            Step::Retry => {}
            Step::Settled(Ok(report)) => {
                match (self.accepted_once, report.cause()) {
                    (false, Cause::Start) => {}
                    (false, _) => info!("loaded the files, and in sync: {report}"),
                    (true, _) => info!("reloaded: {report}"),
                }
                (self.accepted_once, self.complaint) = (true, None);
            }
            Step::Settled(Err(error @ Error::Collision { .. })) if first => {
                return Err(error.into());
            }
            Step::Settled(Err(error)) => {
                if !matches!(error, Error::Collision { .. }) {
                    let delay = self.retry_delay;
                    self.retry_delay = (delay * 2).min(LONGEST_RETRY);
                    self.sequel = Box::pin(async move {
                        sleep(delay).await;
                        Step::Retry
                    });
                }
                self.complain(&error.into());
            }
        }
        Ok(())
    }

    fn complain(&mut self, error: &anyhow::Error) {
        let reason = failure::describe(error);
        if self.complaint.as_ref() != Some(&reason) {
            match self.accepted_once {
                true => error!("keeping the last good state: {reason}"),
                false => {
                    error!("keeping the last good state, which is the bridge as it was: {reason}")
                }
            }
            self.complaint = Some(reason);
        }
    }
}

/// Parsing happens off the driver's thread, so that repairs and echoes go on meanwhile.
async fn load(paths: Vec<PathBuf>, overlay_cookie: Cookie) -> Result<Vec<Input>> {
    Ok(tokio::task::spawn_blocking(move || input::load(&paths, overlay_cookie)).await??)
}
