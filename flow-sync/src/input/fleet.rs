//! Overlay files whose VXLAN networks come from a fleet's database.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, anyhow};
use flow_programmer::database::Status;
use flow_programmer::overlay::{Fleet, Overlay};
use flow_programmer::{Programmer, Remote, Tls};
use ofproto::Cookie;

use super::Input;

/// An overlay file with `fdb`, before its networks are filled.
#[derive(Clone, Debug)]
pub struct FleetFile {
    pub(super) overlay: Overlay,
    pub(super) servers: Vec<Remote>,
    pub(super) cookie: Cookie,
}

struct Member {
    scope: String,
    file: FleetFile,
    fleet: Fleet,
}

/// The connections for one reading of the files.
#[derive(Default)]
pub struct Fleets(Vec<Member>);

impl Fleets {
    /// Shares the connections of `earlier` where they fit, so that a reload works through an outage.
    pub fn connect(inputs: &[Input], earlier: &Self, tls: Option<&Tls>) -> Result<Self> {
        let mut members: Vec<Member> = Vec::new();
        for input in inputs {
            let Some(file) = input.fleet.clone() else {
                continue;
            };
            let fits = |member: &&Member| {
                member.file.servers == file.servers
                    && member
                        .file
                        .overlay
                        .vxlan_segments()
                        .eq(file.overlay.vxlan_segments())
            };
            let fleet = match earlier.0.iter().find(fits) {
                Some(member) => member.fleet.clone(),
                None => {
                    let (fleet, driver) = Fleet::new(secured(&input.name, &file.servers, tls)?);
                    tokio::spawn(driver.run());
                    fleet
                }
            };
            members.push(Member {
                scope: input.name.clone(),
                file,
                fleet,
            });
        }
        Ok(Self(members))
    }

    /// Waits for every database, and puts its entries into `inputs`. Cancelling it does no harm.
    pub async fn fill(&mut self, inputs: &mut [Input]) -> Result<()> {
        for member in &mut self.0 {
            member.fleet.update(&mut member.file.overlay).await?;
        }
        for member in &self.0 {
            if let Some(input) = inputs.iter_mut().find(|input| input.name == member.scope) {
                input.contents = member.file.overlay.contents(member.file.cookie)?;
            }
        }
        Ok(())
    }

    /// As [`Self::fill`], but fails with the reason after `patience`.
    pub async fn fill_within(&mut self, inputs: &mut [Input], patience: Duration) -> Result<()> {
        if let Ok(filled) = tokio::time::timeout(patience, self.fill(inputs)).await {
            return filled;
        }
        let reason = |member: &Member| match member.fleet.status() {
            Status::Interrupted(reason) => {
                format!("{}: cannot read its fdb: {reason}", member.scope)
            }
            _ => format!("{}: its fdb did not answer in time", member.scope),
        };
        let unsynced = self
            .0
            .iter()
            .find(|member| member.fleet.status() != Status::Synced)
            .or(self.0.first());
        Err(anyhow!(unsynced.map(reason).unwrap_or_default()))
    }

    /// Each connection, with the name of its file.
    pub fn connections(&self) -> Vec<(String, Fleet)> {
        let named = |member: &Member| (member.scope.clone(), member.fleet.clone());
        self.0.iter().map(named).collect()
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|member| {
            member
                .fleet
                .warnings()
                .into_iter()
                .map(|warning| format!("{}: fdb: {warning}", member.scope))
        })
    }

    /// Waits until a database has news: for ever, if there is none.
    pub async fn changed(&mut self) -> Result<()> {
        let mut waits: Vec<_> = self
            .0
            .iter_mut()
            .map(|member| Box::pin(member.fleet.changed()))
            .collect();
        let first = poll_fn(|context| {
            waits
                .iter_mut()
                .map(|wait| wait.as_mut().poll(context))
                .find(Poll::is_ready)
                .unwrap_or(Poll::Pending)
        });
        Ok(first.await?)
    }

    /// Hands the bridge each overlay as its database has it now. Call it only after a fill.
    pub async fn submit(
        &mut self,
        bridge: &Programmer,
    ) -> Result<Option<flow_programmer::Revision>> {
        let mut transaction = bridge.transaction();
        // Nobody will send this again, so it has to stay whatever the switch says.
        transaction.hold_refused();
        for Member { scope, file, fleet } in &mut self.0 {
            fleet.update(&mut file.overlay).await?;
            transaction.replace(scope, file.overlay.contents(file.cookie)?);
        }
        Ok((!self.0.is_empty())
            .then(|| transaction.submit())
            .transpose()?)
    }
}

fn secured(file: &str, servers: &[Remote], tls: Option<&Tls>) -> Result<Vec<Remote>> {
    let secure = |server: &Remote| match tls {
        Some(tls) => Ok(server.clone().with_tls(tls)),
        None if server.lacks_keys() => Err(anyhow!(
            "{file}: fdb {server} needs --private-key, --certificate and --ca-cert"
        )),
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
