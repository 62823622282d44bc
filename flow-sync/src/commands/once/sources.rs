//! The files of one `diff` or `apply`, with the databases and the host that complete them.

use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use flow_programmer::overlay::host::BAD_PORT;
use flow_programmer::{Programmer, Report, Tls};
use tokio::time::timeout;

use super::{Findings, Mode};
use crate::cli::Once;
use crate::commands::hosting::Hosting;
use crate::input::{self, Fleets, Input};

/// Long enough to give up on one silent `fdb` server and reach the next.
const FLEET_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Sources {
    inputs: Vec<Input>,
    fleets: Fleets,
    hosting: Hosting,
    mode: Mode,
    patience: Duration,
    /// Whether the state folder knows of remote hosts.
    had_hosts: bool,
    has_bridge: bool,
}

impl Sources {
    /// If the files make the bridge, it exists afterwards, unless this is a `diff`.
    pub(super) async fn open(
        inputs: Vec<Input>,
        args: &Once,
        tls: Option<&Tls>,
        bridge: &Programmer,
        mode: Mode,
    ) -> Result<Self> {
        if let Some(input) = inputs
            .iter()
            .find(|it| it.has_host() && mode == Mode::Trial)
        {
            bail!(
                "{}: --confirm cannot undo what [host] does; look at `diff` instead",
                input.name
            );
        }
        let mut fleets = Fleets::connect(&inputs, &Fleets::default(), tls)?;
        let mut sources = Self {
            had_hosts: fleets.recall_last_good(bridge).await?,
            inputs,
            fleets,
            hosting: Hosting::once(&args.switch, &args.ownership, tls, mode == Mode::Diff),
            mode,
            patience: FLEET_TIMEOUT.min(args.wait.timeout / 2),
            has_bridge: true,
        };
        let wired = timeout(sources.patience, sources.hosting.wire(&mut sources.fleets)).await;
        sources.has_bridge = wired.map_err(|_| sources.explain_silence())??;
        if !sources.has_bridge && mode != Mode::Diff {
            return Err(sources.explain_silence());
        }
        Ok(sources)
    }

    /// Whether there is a bridge to connect to, as far as the files have a say in that.
    pub(super) fn has_bridge(&self) -> bool {
        self.has_bridge
    }

    /// Gives the files, with every database's entries in them.
    pub(super) async fn fill(&mut self, findings: &mut Findings) -> Result<Vec<Input>> {
        findings.warnings = input::warnings(&self.inputs);
        let filled = timeout(self.patience, self.hosting.fill(&mut self.fleets)).await;
        filled.map_err(|_| self.explain_silence())??;
        self.fleets.put_known(&mut self.inputs)?;
        // A host makes the switches that are missing, so they are among its changes.
        if self.mode != Mode::Diff || self.hosting.host().is_none() {
            findings.warnings.extend(self.fleets.warnings());
        }
        Ok(std::mem::take(&mut self.inputs))
    }

    /// Call this once the bridge has the files.
    pub(super) async fn finish(&mut self, report: &Report, findings: &mut Findings) -> Result<()> {
        let is_outage = self.had_hosts || report.spared() > 0;
        findings.falls_short |= is_outage && !self.fleets.missing_networks().is_empty();
        self.fleets.confirm();
        self.hosting.follow(&mut self.fleets).await?;
        let Some(host) = self.hosting.host() else {
            return Ok(());
        };
        let changes = timeout(self.patience, host.settled()).await.ok();
        // The changes that a `diff` lists would be repeated as problems.
        let is_listed =
            self.mode == Mode::Diff && changes.as_ref().is_some_and(|it| !it.is_empty());
        findings.falls_short |= changes.is_none();
        findings.host_changes = Some(changes.unwrap_or_default());
        for (kind, message) in host.problems().await {
            findings.falls_short |= kind != BAD_PORT;
            if kind == BAD_PORT || !is_listed || host.obstacle().as_ref() == Some(&message) {
                findings.warnings.push(message);
            }
        }
        Ok(())
    }

    fn explain_silence(&self) -> Error {
        match self.hosting.host().and_then(|it| it.obstacle()) {
            Some(obstacle) => anyhow!("cannot set up the host: {obstacle}"),
            None => self.fleets.explain_silence(),
        }
    }
}
