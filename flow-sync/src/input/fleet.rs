//! Overlay files that are not whole by themselves: their VXLAN networks come from a fleet's
//! database, or their VLANs from their host.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use anyhow::{Error, Result, anyhow, bail};
use flow_programmer::database::Status;
use flow_programmer::overlay::host::{HostSettings, Layout};
use flow_programmer::overlay::{Fleet, Overlay};
use flow_programmer::{Contents, Programmer, Remote, Revision, Tls, Transaction};
use ofproto::Cookie;

use super::Input;

/// An overlay file with `fdb` or `[host]`, before its networks are filled.
#[derive(Clone, Debug)]
pub struct FleetFile {
    pub(super) overlay: Overlay,
    pub(super) servers: Vec<Remote>,
    pub(super) host: Option<HostSettings>,
    pub(super) cookie: Cookie,
}

/// The overlay that has a `[host]`.
pub struct Hosted<'a> {
    pub scope: &'a str,
    pub settings: &'a HostSettings,
    pub servers: &'a [Remote],
    pub overlay: &'a mut Overlay,
    /// There is none until the overlay has its VLANs.
    pub layout: &'a mut Option<Arc<Layout>>,
    pub is_in_force: bool,
}

/// One overlay file, and the connection that follows its database.
struct Follower {
    scope: String,
    file: FleetFile,
    fleet: Option<Fleet>,
    layout: Option<Arc<Layout>>,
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
            file.servers = secured(&input.name, &file.servers, tls)?;
            if !file.servers.is_empty() {
                known.iter().for_each(|it| file.overlay.recall(it));
                if let Some(same) = earlier.0.iter().find(|it| it.scope == input.name) {
                    file.overlay.succeed(&same.file.overlay);
                }
            }
            let fits = |other: &FleetFile| {
                let segments = file.overlay.vxlan_segments();
                other.servers == file.servers && other.overlay.vxlan_segments().eq(segments)
            };
            let fleet = match earlier.0.iter().find(|it| fits(&it.file)) {
                Some(follower) => follower.fleet.clone(),
                None if file.servers.is_empty() => None,
                None => {
                    let (fleet, driver) = Fleet::new(file.servers.clone());
                    tokio::spawn(driver.run());
                    Some(fleet)
                }
            };
            let scope = input.name.clone();
            followers.push(Follower {
                scope,
                file,
                fleet,
                layout: None,
                is_in_force: false,
            });
        }
        Ok(Self(followers))
    }

    /// Starts the networks off with the hosts in the state folder. Returns whether it has any.
    pub async fn recall_last_good(&mut self, bridge: &Programmer) -> Result<bool> {
        if self.connected().next().is_none() {
            return Ok(false);
        }
        let scopes = bridge.last_good().await?;
        for (_, contents) in &scopes {
            let connected = self.0.iter_mut().filter(|it| it.fleet.is_some());
            connected.for_each(|it| it.file.overlay.recall(contents));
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
            if let Some(fleet) = &mut follower.fleet {
                fleet.update(&mut follower.file.overlay).await?;
            }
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

    pub fn scopes(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|it| &it.scope)
    }

    pub fn hosted(&mut self) -> Option<Hosted<'_>> {
        self.0.iter_mut().find_map(|it| {
            Some(Hosted {
                scope: &it.scope,
                settings: it.file.host.as_ref()?,
                servers: &it.file.servers,
                overlay: &mut it.file.overlay,
                layout: &mut it.layout,
                is_in_force: it.is_in_force,
            })
        })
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
                let lacks_vlans = follower.file.host.is_some() && follower.layout.is_none();
                input.contents = match lacks_vlans {
                    true => Contents::default(),
                    false => follower.file.overlay.contents(follower.file.cookie)?,
                };
            }
        }
        Ok(())
    }

    /// Why [`Self::update`] has not ended.
    pub fn explain_silence(&self) -> Error {
        let unsynced = self.connected().find(|it| it.1.status() != Status::Synced);
        match unsynced
            .or(self.connected().next())
            .map(|it| (it.0, it.1.status()))
        {
            Some((scope, Status::Interrupted(reason))) => anyhow!(
                "{scope}: cannot read its fdb: {reason}; it must name running servers of a hardware_vtep database"
            ),
            Some((scope, _)) => anyhow!("{scope}: its fdb did not answer in time"),
            None => anyhow!("the switch's database did not answer in time"),
        }
    }

    /// Each connection, with the name of its file.
    pub fn connections(&self) -> Vec<(String, Fleet)> {
        (self
            .connected()
            .map(|(scope, fleet)| (scope.clone(), fleet.clone())))
        .collect()
    }

    fn connected(&self) -> impl Iterator<Item = (&String, &Fleet)> {
        (self.0.iter()).filter_map(|it| Some((&it.scope, it.fleet.as_ref()?)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.connected().flat_map(|(scope, fleet)| {
            let warnings = fleet.warnings().into_iter();
            warnings.map(move |warning| format!("{scope}: fdb: {warning}"))
        })
    }

    /// Waits until one of the databases has changed. With no databases, it never returns.
    pub async fn changed(&mut self) -> Result<()> {
        let fleets = self.0.iter_mut().filter_map(|it| it.fleet.as_mut());
        let mut waits: Vec<_> = fleets.map(|it| Box::pin(it.changed())).collect();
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

pub fn secured(file: &str, servers: &[Remote], tls: Option<&Tls>) -> Result<Vec<Remote>> {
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
