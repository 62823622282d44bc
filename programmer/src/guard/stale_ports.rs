//! Finds the owner's flows and groups that still use a number which their port has left.
//!
//! The guard does not correct them: they are the owner's, and it will delete them by those numbers.

use std::collections::BTreeMap;
use std::sync::Arc;

use ofproto::PortNo;

use super::mirror::Mirror;
use crate::bridge::View;
use crate::model::{Problem, ProblemKind, count_user, counted};
use crate::vswitch::{PortMap, vacant_number};

/// The most ports that are named.
const SHOWN: usize = 100;

pub(super) fn find(mirror: &Mirror, bridge: View<'_>) -> Vec<Problem> {
    let ports = bridge.ports();
    // By label and old number.
    let mut users: BTreeMap<(&Arc<str>, PortNo), usize> = BTreeMap::new();
    let mut count = |labels: Vec<_>, numbers: &mut dyn Iterator<Item = PortNo>| {
        let uses = labels
            .into_iter()
            .zip(numbers.filter(|it| !it.is_reserved()));
        count_user(
            &mut users,
            uses.filter(|it: &(&Arc<str>, _)| is_stale(it.0, it.1, ports)),
        );
    };
    for (flow, ..) in mirror.flows().all(bridge).filter(|it| !it.2) {
        if flow.port_names().next().is_some() {
            count(flow.port_names().collect(), &mut flow.view().ports());
        }
    }
    let resources = mirror.resources().all(bridge).filter(|it| !it.2);
    for group in resources.filter_map(|it| it.1.as_group()) {
        count(group.port_names().collect(), &mut group.ports());
    }
    let problem = |((label, old), users): ((&Arc<str>, PortNo), usize)| {
        let name = ports.show_label(label);
        let now =
            (ports.resolve(label)).map_or("is gone".to_owned(), |it| format!("is now number {it}"));
        let heir = (ports.shared_name(old))
            .map_or(String::new(), |it| format!(", which is now port {it:?}"));
        let message = format!(
            "port {name:?} {now}, but its old number {old}{heir} is still used by {} of the owner's; \
             have the owner write them again, or use `flow-sync forget` with --all if they are right",
            counted(users, "flow")
        );
        Problem::new(ProblemKind::StalePort, users, message)
    };
    users.into_iter().take(SHOWN).map(problem).collect()
}

/// The flows of a port that is merely gone do no harm until another port has its number.
fn is_stale(label: &str, number: PortNo, ports: &PortMap) -> bool {
    match ports.resolve(label) {
        Some(now) => now != number,
        None => vacant_number(label).is_none() && ports.shared_name(number).is_some(),
    }
}
