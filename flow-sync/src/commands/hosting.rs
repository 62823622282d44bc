//! Runs what an overlay's `[host]` table needs beside the tunnel bridge: the host's driver, and a
//! programmer for the integration bridge.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use flow_programmer::overlay::host::{Host, Layout, Site};
use flow_programmer::{Builder, Driver, Programmer, SwitchDatabase, Tls};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::error;

use crate::control::{Owner, Role};
use crate::daemon::{self, Daemon, Server};
use crate::input::Fleets;
use crate::{cli, failure};

const SWITCH_PATIENCE: Duration = Duration::from_secs(5);

/// What the daemon of the tunnel bridge lends to that of the integration bridge.
struct Parent {
    daemon: Arc<Daemon>,
    state_dir: Option<PathBuf>,
    history: cli::KeepHistory,
    restart: cli::Restart,
}

pub(super) struct Hosting {
    switch: cli::Switch,
    tls: Option<Tls>,
    /// Or why these flags allow no `[host]`.
    site: Result<Site, &'static str>,
    parent: Option<Parent>,
    host: Option<Host>,
    integration: Option<Integration>,
    /// Whether the switch has accepted files with a `[host]`.
    is_in_force: bool,
}

struct Integration {
    name: String,
    bridge: Programmer,
    task: JoinHandle<()>,
}

impl Drop for Integration {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Hosting {
    /// For a command that ends by itself.
    pub(super) fn once(
        switch: &cli::Switch,
        ownership: &cli::Ownership,
        tls: Option<&Tls>,
        observes: bool,
    ) -> Self {
        let site = switch.named_bridge(tls).map(|database| Site {
            tunnel_bridge: switch.bridge.clone(),
            database: SwitchDatabase::new(database),
            cookie: ownership.overlay_cookie(),
            observes,
            paused: watch::channel(false).1,
        });
        Self {
            switch: switch.clone(),
            tls: tls.cloned(),
            site,
            parent: None,
            host: None,
            integration: None,
            is_in_force: false,
        }
    }

    pub(super) fn beside(daemon: &Arc<Daemon>, args: &cli::Run, tls: Option<&Tls>) -> Self {
        let mut hosting = Self::once(&args.switch, &args.ownership, tls, args.observe);
        if let Ok(site) = &mut hosting.site {
            site.paused = daemon.paused();
        }
        hosting.parent = Some(Parent {
            daemon: daemon.clone(),
            state_dir: args.ownership.state_dir.clone(),
            history: args.history.clone(),
            restart: args.restart.clone(),
        });
        hosting
    }

    /// There is none unless the files have a `[host]`.
    pub(super) fn host(&self) -> Option<&Host> {
        self.host.as_ref()
    }

    /// Waits for the switch's database, and chooses the VLANs. Returns whether that was still due.
    /// Cancelling this, or any other step, does no harm.
    pub(super) async fn lay_out(&mut self, fleets: &mut Fleets) -> Result<bool> {
        let Some(hosted) = fleets.hosted().filter(|it| it.layout.is_none()) else {
            return Ok(false);
        };
        let site = (self.site.as_ref()).map_err(|why| anyhow!("{}: [host] {why}", hosted.scope))?;
        if hosted.settings.bridge() == site.tunnel_bridge {
            bail!(
                "{}: host.bridge is the integration bridge, so give the command another bridge for \
                 the tunnels, such as br-tun",
                hosted.scope
            );
        }
        let host = self.host.get_or_insert_with(|| {
            let (host, work) = Host::new(site.clone());
            tokio::spawn(work);
            host
        });
        let layout = host.lay_out(hosted.settings, hosted.overlay, hosted.servers.to_vec());
        *hosted.layout = Some(layout.await?);
        Ok(true)
    }

    /// Makes the bridges. Returns whether the tunnel bridge is there, or needs no making.
    pub(super) async fn wire(&mut self, fleets: &mut Fleets) -> Result<bool> {
        self.lay_out(fleets).await?;
        Ok(match self.steer(fleets).await? {
            Some(host) => host.wired().await,
            None => true,
        })
    }

    /// Waits until the files can go to the tunnel bridge.
    pub(super) async fn fill(&mut self, fleets: &mut Fleets) -> Result<()> {
        self.lay_out(fleets).await?;
        // The first files set up the host at once, so that its own ports do not wait for the fdb.
        if !self.is_in_force
            && let Some(host) = self.steer(fleets).await?
        {
            host.published().await;
        }
        fleets.update().await?;
        self.wire(fleets).await?;
        if fleets.hosted().is_none() || self.site.as_ref().is_ok_and(|it| it.observes) {
            return Ok(());
        }
        // The host makes the logical switches of new networks, which are otherwise reported as lost.
        let made = async {
            while !fleets.missing_networks().is_empty() {
                fleets.changed().await?;
                fleets.update().await?;
            }
            Ok(())
        };
        timeout(SWITCH_PATIENCE, made).await.unwrap_or(Ok(()))
    }

    /// Has the host follow the files that the tunnel bridge has, and lets it be if they have none.
    pub(super) async fn follow(&mut self, fleets: &mut Fleets) -> Result<()> {
        self.is_in_force = fleets.hosted().is_some_and(|it| it.is_in_force);
        if self.steer(fleets).await?.is_none() {
            (self.host, self.integration) = (None, None);
        }
        Ok(())
    }

    async fn steer(&mut self, fleets: &mut Fleets) -> Result<Option<Host>> {
        let hosted = fleets.hosted().zip(self.host.clone());
        let Some((layout, (hosted, host))) = hosted.and_then(|it| Some((it.0.layout.clone()?, it)))
        else {
            return Ok(None);
        };
        // A reload starts a daemon again that has failed.
        (self.integration).take_if(|it| it.task.is_finished() && !hosted.is_in_force);
        let bridge = self.programmer(&layout).await?;
        host.steer(
            &layout,
            &bridge,
            hosted.is_in_force.then_some(hosted.overlay),
        );
        Ok(Some(host))
    }

    async fn programmer(&mut self, layout: &Layout) -> Result<Programmer> {
        let name = layout.bridge();
        if let Some(running) = self.integration.as_ref().filter(|it| it.name == name) {
            return Ok(running.bridge.clone());
        }
        let site = self.site.as_ref().map_err(|why| anyhow!("{why}"))?;
        let builder = self.switch.sibling(name).builder(self.tls.as_ref());
        let builder = builder
            .shared_database(&site.database)
            .owner(site.cookie)
            .observe(site.observes);
        let (bridge, task) = match &self.parent {
            Some(parent) => parent.start_daemon(name, builder, site.observes).await?,
            None => {
                let (bridge, driver) = builder.build()?;
                (bridge, tokio::spawn(async { drop(driver.run().await) }))
            }
        };
        self.integration = Some(Integration {
            name: name.to_owned(),
            bridge: bridge.clone(),
            task,
        });
        Ok(bridge)
    }
}

impl Parent {
    /// The bridge has a control socket of its own, so that `status`, `doctor`, `hitless` and `host`
    /// know that it is kept.
    async fn start_daemon(
        &self,
        name: &str,
        mut builder: Builder,
        observes: bool,
    ) -> Result<(Programmer, JoinHandle<()>)> {
        builder = (self.history.configure(builder)).restore_wait(self.restart.restore_wait);
        if let Some(dir) = &self.state_dir {
            builder = builder.state_dir(dir);
        }
        let (bridge, driver) = builder.build()?;
        let role = Role::new(Owner::Overlay, observes);
        let daemon = Daemon::new(bridge.clone(), name, role, None)?;
        let server = Server::start(daemon.clone()).await?;
        daemon.set_ready();
        let parent = self.daemon.clone();
        let task = tokio::spawn(async move {
            let Err(error) = serve(&daemon, driver, server, &parent).await;
            let error = failure::describe(&error);
            error!(bridge = daemon.name(), "the bridge is not kept: {error}");
        });
        Ok((bridge, task))
    }
}

async fn serve(
    daemon: &Daemon,
    driver: Driver,
    mut server: Server<Daemon>,
    parent: &Daemon,
) -> Result<Infallible> {
    let mut paused = parent.paused();
    let mut is_paused = false;
    let follow_parent = async {
        loop {
            tokio::select! {
                changed = async { paused.wait_for(|&it| it != is_paused).await.map(drop) } => {
                    changed?;
                    is_paused = !is_paused;
                    daemon.set_paused(is_paused).await?;
                }
                asker = daemon.next_reload() => {
                    let reloaded = daemon::reload(parent).await;
                    let _ = asker.send(reloaded.map_err(|error| (&error).into()));
                }
            }
        }
    };
    tokio::select! {
        ended = daemon::keep(daemon, driver, None, follow_parent) => ended,
        ended = server.run() => ended,
    }
}
