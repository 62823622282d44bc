//! Indexes over the desired flows: which ports, tables, resources, cookies and `learn` actions they use.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Cookie, Flow, Learners};

use super::handover::Marks;
use super::versions::{FlowRef, Version, VersionId};
use crate::model::{Resource, ResourceKey, needs};

/// The versions that use each name.
type Users = HashMap<Arc<str>, HashSet<VersionId>>;

#[derive(Debug, Default)]
pub(super) struct Usage {
    /// It leaves out items. A guard adds them by the thousand just when time matters most, and soon
    /// takes them out again.
    pub(super) ports: Users,
    pub(super) tables: Users,
    /// The flows that use each group and meter.
    pub(super) resources: HashMap<ResourceKey, BTreeSet<FlowRef>>,
    /// The groups and meters that may be used and not desired.
    pub(super) doubtful: BTreeSet<ResourceKey>,
    /// The flows that have an importance.
    pub(super) important: BTreeSet<FlowRef>,
    pub(super) cookies: HashMap<Cookie, usize>,
    pub(super) learners: Learners<FlowRef>,
}

impl Usage {
    /// Whether no flow uses a group or a meter, learns, or has an importance. Finding those out takes
    /// a look at each flow's bytes.
    pub(super) fn is_plain(&self) -> bool {
        self.resources.is_empty() && self.important.is_empty() && self.learners.is_empty()
    }

    /// The flows that are `taken` follow equal ones, whose cookies are still counted.
    pub(super) fn add(&mut self, id: VersionId, version: &Version, taken: &Marks) {
        let resources = version.contents.resources().iter();
        self.doubtful.extend(resources.flat_map(Resource::needs));
        for (at, flow) in flows(id, version) {
            if !version.is_item {
                add_user(&mut self.ports, flow.port_names(), id);
            }
            add_user(&mut self.tables, flow.table_names(), id);
            if !taken.has(at) {
                *self.cookies.entry(flow.view().cookie()).or_default() += 1;
            } else if taken.are_plain {
                continue;
            }
            for key in needs(flow.view()) {
                self.resources.entry(key).or_default().insert(at);
                self.doubtful.insert(key);
            }
            (self.important).extend((flow.view().importance() != 0).then_some(at));
            self.learners.add(flow.view(), || at);
        }
    }

    /// Returns whether any of its flows learns.
    pub(super) fn remove(&mut self, id: VersionId, version: &Version, given: &Marks) -> bool {
        let resources = version.contents.resources().iter();
        self.doubtful.extend(resources.map(Resource::key));
        let mut learns = false;
        for (at, flow) in flows(id, version) {
            if !version.is_item {
                remove_user(&mut self.ports, flow.port_names(), id);
            }
            remove_user(&mut self.tables, flow.table_names(), id);
            if !given.has(at) {
                self.uncount(flow.view().cookie());
            }
            if self.is_plain() {
                continue;
            }
            for key in needs(flow.view()) {
                if (self.resources.get_mut(&key)).is_some_and(|it| it.remove(&at) && it.is_empty())
                {
                    self.resources.remove(&key);
                }
            }
            self.important.remove(&at);
            learns |= self.learners.remove(flow.view(), || at);
        }
        learns
    }

    fn uncount(&mut self, cookie: Cookie) {
        if let Some(count) = self.cookies.get_mut(&cookie) {
            *count -= 1;
            if *count == 0 {
                self.cookies.remove(&cookie);
            }
        }
    }
}

fn flows(id: VersionId, version: &Version) -> impl Iterator<Item = (FlowRef, &Flow)> {
    let refs = (0..).map(move |index| FlowRef { version: id, index });
    refs.zip(&version.contents.flows)
}

fn add_user<'a>(users: &mut Users, names: impl Iterator<Item = &'a Arc<str>>, user: VersionId) {
    for name in names {
        match users.get_mut(name) {
            Some(versions) => _ = versions.insert(user),
            None => _ = users.insert(name.clone(), HashSet::from([user])),
        }
    }
}

fn remove_user<'a>(users: &mut Users, names: impl Iterator<Item = &'a Arc<str>>, user: VersionId) {
    for name in names {
        if (users.get_mut(name)).is_some_and(|it| it.remove(&user) && it.is_empty()) {
            users.remove(name);
        }
    }
}
