//! Overlay files whose VXLAN networks come from a fleet's database.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, bail};
use flow_programmer::database::Status;
use flow_programmer::overlay::{Fleet, Overlay};
use flow_programmer::{Contents, Programmer, Remote, Revision, Tls, Transaction};
use ofproto::Cookie;

use super::Input;

/// An overlay file with `fdb`, before its networks are filled.
#[derive(Clone, Debug)]
pub struct FleetFile {
    pub(super) overlay: Overlay,
    pub(super) servers: Vec<Remote>,
    pub(super) cookie: Cookie,
}

/// One overlay file, and the connection that follows its database.
struct Follower {
    scope: String,
    file: FleetFile,
    fleet: Fleet,
    /// Whether the switch has accepted this version of the file.
    is_in_force: bool,
}

/// The database connections for one version of the files.
#[derive(Default)]
pub struct Fleets(Vec<Follower>);

impl Fleets {
    /// Shares the connections of `earlier` where they fit, so that a reload works through an outage.
    /// A network that the database lacks keeps the hosts that it had there.
    pub fn connect(inputs: &[Input], earlier: &Self, tls: Option<&Tls>) -> Result<Self> {
        let mut followers: Vec<Follower> = Vec::new();
        if inputs.iter().all(|input| input.fleet.is_none()) {
            return Ok(Self::default());
        }
        let known = (earlier.0.iter()).map(|it| it.file.overlay.contents(it.file.cookie));
        let known: Vec<Contents> = known.collect::<Result<_, _>>()?;
        for input in inputs {
            let Some(mut file) = input.fleet.clone() else {
                continue;
            };
            known.iter().for_each(|it| file.overlay.recall(it));
            let fits = |other: &FleetFile| {
                let segments = file.overlay.vxlan_segments();
                other.servers == file.servers && other.overlay.vxlan_segments().eq(segments)
            };
            let fleet = match earlier.0.iter().find(|it| fits(&it.file)) {
                Some(follower) => follower.fleet.clone(),
                None => {
                    let (fleet, driver) = Fleet::new(secured(&input.name, &file.servers, tls)?);
                    tokio::spawn(driver.run());
                    fleet
                }
            };
            let scope = input.name.clone();
            followers.push(Follower {
                scope,
                file,
                fleet,
                is_in_force: false,
            });
        }
        Ok(Self(followers))
    }

    /// Starts the networks off with the hosts in the state folder. Returns whether it has any.
    pub async fn recall_last_good(&mut self, bridge: &Programmer) -> Result<bool> {
        if self.0.is_empty() {
            return Ok(false);
        }
        let scopes = bridge.last_good().await?;
        for (_, contents) in &scopes {
            self.0
                .iter_mut()
                .for_each(|it| it.file.overlay.recall(contents));
        }
        Ok(scopes.iter().any(|(_, it)| !it.tunnels().is_empty()))
    }

    /// Says of each network that its database lacks it.
    pub fn missing_networks(&self) -> Vec<String> {
        let missing = self.0.iter().flat_map(|Follower { scope, file, .. }| {
            file.overlay.missing_networks().map(move |network| {
                format!(
                    "{scope}: the fdb has no Logical_Switch for network {network:?}, so it keeps \
                     any hosts known for its segment; restore the database, or correct the segment_id"
                )
            })
        });
        missing.collect()
    }

    /// Waits for every database, and takes its entries. Cancelling it does no harm.
    pub async fn update(&mut self) -> Result<()> {
        for follower in &mut self.0 {
            follower.fleet.update(&mut follower.file.overlay).await?;
        }
        Ok(())
    }

    /// Follows `newer` from now on, beside the `unchanged` files. Returns the rest of what is in force.
    pub fn replace(&mut self, newer: Self, unchanged: impl Fn(&str) -> bool) -> Self {
        let displaced = self.0.extract_if(.., |it| !unchanged(&it.scope));
        let displaced = displaced.filter(|it| it.is_in_force).collect();
        self.0.extend(newer.0);
        Self(displaced)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The switch has accepted the files.
    pub fn confirm(&mut self) {
        self.0.iter_mut().for_each(|it| it.is_in_force = true);
    }

    /// The switch has refused the files, so those that they `displaced` are followed again. Returns
    /// whether there are any, as they may have missed changes.
    pub fn go_back(&mut self, displaced: Self) -> bool {
        let any = !displaced.is_empty();
        self.0.retain(|it| it.is_in_force);
        self.append(displaced);
        any
    }

    /// Puts the entries that are known so far into `inputs`.
    pub fn put_known(&self, inputs: &mut [Input]) -> Result<()> {
        for follower in &self.0 {
            if let Some(input) = inputs.iter_mut().find(|input| input.name == follower.scope) {
                input.contents = follower.file.overlay.contents(follower.file.cookie)?;
            }
        }
        Ok(())
    }

    /// Puts every database's entries into `inputs`, or fails with the reason after `timeout`.
    pub async fn fill_within(&mut self, inputs: &mut [Input], timeout: Duration) -> Result<()> {
        if let Ok(updated) = tokio::time::timeout(timeout, self.update()).await {
            return updated.and_then(|()| self.put_known(inputs));
        }
        let unsynced = self.0.iter().find(|it| it.fleet.status() != Status::Synced);
        let Some(Follower { scope, fleet, .. }) = unsynced.or(self.0.first()) else {
            return Ok(());
        };
        match fleet.status() {
            Status::Interrupted(reason) => bail!(
                "{scope}: cannot read its fdb: {reason}; it must name running servers of a hardware_vtep database"
            ),
            _ => bail!("{scope}: its fdb did not answer in time"),
        }
    }

    /// Each connection, with the name of its file.
    pub fn connections(&self) -> Vec<(String, Fleet)> {
        let named = |follower: &Follower| (follower.scope.clone(), follower.fleet.clone());
        self.0.iter().map(named).collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|Follower { scope, fleet, .. }| {
            let warnings = fleet.warnings().into_iter();
            warnings.map(move |warning| format!("{scope}: fdb: {warning}"))
        })
    }

    /// Waits until one of the databases has changed. With no databases, it never returns.
    pub async fn changed(&mut self) -> Result<()> {
        let waits = self.0.iter_mut().map(|it| Box::pin(it.fleet.changed()));
        let mut waits: Vec<_> = waits.collect();
        let first = poll_fn(|context| {
            let mut polls = waits.iter_mut().map(|wait| wait.as_mut().poll(context));
            polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
        });
        Ok(first.await?)
    }

    /// Has `transaction` replace each file with its overlay.
    pub fn put(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        for Follower { scope, file, .. } in &mut self.0 {
            file.overlay.put(transaction, scope, file.cookie)?;
        }
        Ok(())
    }

    /// Hands the bridge each overlay as its database has it now: `whole`, or only what has changed.
    pub async fn submit(&mut self, bridge: &Programmer, whole: bool) -> Result<Option<Revision>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        self.update().await?;
        let mut transaction = bridge.transaction();
        // The database will not repeat this change, so it must be kept even if the switch refuses it.
        transaction.hold_refused().within_limits();
        if whole {
            self.put(&mut transaction)?;
        }
        for Follower { scope, file, .. } in &mut self.0 {
            (file.overlay).put_changes(&mut transaction, scope, file.cookie)?;
        }
        Ok(Some(transaction.submit()?))
    }
}

fn secured(file: &str, servers: &[Remote], tls: Option<&Tls>) -> Result<Vec<Remote>> {
    let secure = |server: &Remote| match tls {
        Some(tls) => Ok(server.clone().with_tls(tls)),
        None if server.lacks_keys() => {
            bail!("{file}: fdb {server} needs --private-key, --certificate and --ca-cert")
        }
        None => Ok(server.clone()),
    };
    servers.iter().map(secure).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ssl_server_needs_keys() {
        let needs_keys = |server: &str| secured("file", &[server.parse().unwrap()], None).is_err();
        let servers = ["ssl:db:6640", "tcp:db-ssl:6640", "unix:/run/ssl:db.sock"];
        assert_eq!(servers.map(needs_keys), [true, false, false]);
    }
}
