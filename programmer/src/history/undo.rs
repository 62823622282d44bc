//! Takes one sync's changes back, and nothing else.

use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::Cookie;

use super::rollback::put_back;
use crate::api::{Builder, Programmer};
use crate::bridge::Inspection;
use crate::model::{Change, Error, Report, Subject, describe};
use crate::store::{Item, SavedState, StoredState, contents_of};
use crate::vswitch::{port_text, tunnel_of};

/// The bridge and the state folder as they were before a change.
#[derive(Debug)]
pub struct Undo {
    before: Inspection,
    installed: Option<(Arc<StoredState>, SavedState)>,
}

impl Undo {
    /// Call this before the programmer starts.
    pub async fn prepare(bridge: &Programmer) -> Result<Self, Error> {
        let installed = match bridge.stored_state() {
            Some(state) => Some((state.clone(), state.save()?)),
            None => None,
        };
        let before = bridge.inspect().await?;
        Ok(Self { before, installed })
    }

    /// Whether the bridge had no flows. A guard takes a return to that for a loss.
    pub fn empties_bridge(&self) -> bool {
        self.before.flows.is_empty()
    }

    /// Sets up a programmer that owns nothing for [`run`](Self::run).
    pub fn configure(&self, builder: Builder) -> Builder {
        builder.allow_empty(true).restoring_dumps()
    }

    /// Undoes what `report` lists, in one bundle. After an error, this can be tried again with
    /// another programmer.
    pub async fn run(&self, bridge: &Programmer, report: &Report) -> Result<Report, Error> {
        let now = bridge.inspect().await?;
        let side = |text: fn(&Change) -> Option<&str>| -> HashSet<&str> {
            report.changes().iter().filter_map(text).collect()
        };
        let (old, new) = (side(Change::before), side(Change::after));
        // A port that the change deleted may come back under another number.
        let named = |it: Item| it.name_ports(|number| self.before.ports.shared_name(number));
        let mut wanted = contents_of(select(&self.before, &old).map(named));
        let mut written = contents_of(select(&now, &new));
        if report
            .changes()
            .iter()
            .any(|it| it.subject() == Subject::Port)
        {
            let mut owners = tunnel_owners(&self.before, &old);
            owners.extend(tunnel_owners(&now, &new));
            let tunnels = |found: &Inspection| {
                let all = found.interfaces.iter().filter_map(|it| tunnel_of(it));
                Vec::from_iter(all.filter(|it| owners.contains(&it.owner)))
            };
            wanted = wanted.with_tunnels(tunnels(&self.before));
            written = written.with_tunnels(tunnels(&now));
        }
        bridge.take_over(written).await?;
        let mut transaction = bridge.transaction();
        // One flow that cannot go back must not keep the rest of the change in force.
        transaction.hold_refused().replace("the undo", wanted);
        put_back(bridge, transaction.submit()?).await
    }

    /// Puts the state folder back as it was. The first programmer's driver must have ended.
    pub fn finish(self) -> Result<(), Error> {
        (self.installed).map_or(Ok(()), |(state, saved)| state.put_back(saved))
    }
}

/// The flows and resources that a report would print as one of `texts`.
fn select<'a>(found: &'a Inspection, texts: &'a HashSet<&str>) -> impl Iterator<Item = Item> {
    let flows =
        (found.flows.iter()).filter(|it| texts.contains(&*describe(it.view(), &found.ports)));
    let resources = (found.resources.values()).filter(|it| texts.contains(&*it.text(&found.ports)));
    let resources = resources.map(|it| Item::Resource(Box::new(it.clone())));
    resources.chain(flows.cloned().map(Item::Flow))
}

fn tunnel_owners(found: &Inspection, texts: &HashSet<&str>) -> HashSet<Cookie> {
    let changed = (found.interfaces.iter()).filter(|it| texts.contains(&*port_text(it)));
    changed
        .filter_map(|it| Some(tunnel_of(it)?.owner))
        .collect()
}
