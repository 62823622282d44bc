//! One bridge's daemon, whether it has a process of its own or a thread of `flow-sync host`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use flow_programmer::{Driver, SwitchDatabase, Tls};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::hosting::Hosting;
use super::{Outcome, guard, run};
use crate::control::{self, Owner, Role};
use crate::daemon::{self, Daemon};
use crate::input::{Fleets, Input};
use crate::{cli, hold, input, runtime};

const WIRING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Parser)]
pub(super) enum Job {
    Run(cli::Run),
    Guard(cli::Guard),
}

/// What a host's daemons share.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) switch: hold::Switch,
    pub(super) database: SwitchDatabase,
    pub(super) changes: watch::Sender<()>,
}

/// A daemon that has its state folder, and has not touched the switch yet.
pub(super) struct Prepared {
    pub(super) daemon: Arc<Daemon>,
    driver: Driver,
    tls: Option<Tls>,
    switch: Option<hold::Switch>,
}

impl Job {
    /// Runs it as the whole process.
    pub(super) fn serve(&self) -> Result<Outcome> {
        let metrics = match self {
            Self::Run(args) => &args.metrics,
            Self::Guard(args) => &args.metrics,
        };
        // A daemon that cannot start should not take the bridge from the host first.
        self.switch().tls()?;
        runtime::block_on(async {
            control::take_over_from_host(&self.switch().bridge, self.role()).await;
            let prepared = self.prepare(None)?;
            daemon::serve(prepared.daemon.clone(), metrics, self.keep(prepared)).await
        })?;
        Ok(Outcome::AsDesired)
    }

    pub(super) fn role(&self) -> Role {
        match self {
            Self::Run(args) => Role::new(args.ownership.owner(), args.observe),
            Self::Guard(args) => Role::new(Owner::Guard, args.observe),
        }
    }

    /// Reads its keys and its files, and keeps nothing.
    pub(super) fn check(&self) -> Result<()> {
        self.switch().tls()?;
        if let Self::Run(args) = self {
            input::load(&args.files.paths, args.ownership.overlay_cookie())?;
        }
        Ok(())
    }

    /// Makes the bridge, if the files are an overlay that sets up its host.
    pub(super) async fn make_own_bridge(self) -> Result<()> {
        let Self::Run(args) = self else {
            return Ok(());
        };
        let (paths, cookie) = (args.files.paths.clone(), args.ownership.overlay_cookie());
        let mut inputs = spawn_blocking(move || input::load(&paths, cookie)).await??;
        inputs.retain(Input::has_host);
        let tls = args.switch.tls()?;
        let mut fleets = Fleets::connect(&inputs, &Fleets::default(), tls.as_ref())?;
        let mut hosting = Hosting::once(&args.switch, &args.ownership, tls.as_ref(), args.observe);
        // The daemon that follows says what is wrong, and goes on.
        let wired = timeout(WIRING_PATIENCE, hosting.wire(&mut fleets)).await;
        wired.map_or(Ok(()), |it| it.map(drop))
    }

    pub(super) fn prepare(&self, host: Option<&Shared>) -> Result<Prepared> {
        let (args, tls) = (self.switch(), self.switch().tls()?);
        let mut builder = match self {
            Self::Run(run) => run::configure(run, args.builder(tls.as_ref())),
            Self::Guard(guard) => guard::configure(guard, args.builder(tls.as_ref())),
        };
        let mut switch = args.local_switch(tls.as_ref());
        if let Some(host) = host {
            builder = builder.shared_database(&host.database);
            switch = Some(host.switch.clone());
        }
        let (bridge, driver) = builder.build()?;
        let changes = host.map(|it| it.changes.clone());
        Ok(Prepared {
            daemon: Daemon::new(bridge, &args.bridge, self.role(), changes)?,
            driver,
            tls,
            switch,
        })
    }

    pub(super) async fn keep(&self, prepared: Prepared) -> Result<Infallible> {
        let daemon = &prepared.daemon;
        let feed = async {
            match self {
                Self::Run(args) => run::feed(daemon, args, prepared.tls).await,
                Self::Guard(_) => guard::feed(daemon).await,
            }
        };
        daemon::keep(daemon, prepared.driver, prepared.switch, feed).await
    }

    fn switch(&self) -> &cli::Switch {
        match self {
            Self::Run(args) => &args.switch,
            Self::Guard(args) => &args.switch,
        }
    }
}
