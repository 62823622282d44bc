//! Finds the restored firewall flows that Neutron's agent has left behind.
//!
//! After a restart of the switch the agent builds its firewall anew, under the same cookie but with
//! new conjunction ids, and deletes nothing. It may stop at any port, as when its server is down, so
//! a port's old flows are stale only once the agent has written that port's.

use hashbrown::HashSet;
use ofproto::FlowView;
use ofproto::action::Action;
use ofproto::field::{CONJ_ID, Field, REG5};

use super::flows::FlowMirror;
use super::skipped::Skipped;
use crate::bridge::View;
use crate::store::RecordId;

/// The base rules and the security groups' rules, for egress and for ingress.
const FIREWALL_TABLES: [u8; 4] = [71, 72, 81, 82];

pub(super) fn stale_firewall_flows(
    mirror: &FlowMirror,
    skipped: &Skipped,
    bridge: View<'_>,
) -> HashSet<RecordId> {
    // We never restore the canary, so it shows that the agent is back, and gives its cookie.
    let Some(cookie) = skipped.canary(bridge).map(|it| it.cookie()) else {
        return HashSet::new();
    };
    let flows = || {
        mirror
            .all(bridge)
            .map(|(flow, origin, _)| (flow.view(), origin))
    };
    let firewall =
        || flows().filter(|(it, _)| it.cookie() == cookie && FIREWALL_TABLES.contains(&it.table()));
    let port = |flow: FlowView<'_>| Some((flow.table(), value(flow, REG5)?));
    let confirmed = firewall().filter(|(_, origin)| origin.unconfirmed.is_none());
    let rebuilt: HashSet<(u8, u32)> = confirmed.filter_map(|(flow, _)| port(flow)).collect();
    let unconfirmed = || firewall().filter(|(_, origin)| origin.unconfirmed.is_some());
    let mut stale: HashSet<RecordId> = unconfirmed()
        .filter(|&(flow, _)| port(flow).is_some_and(|it| rebuilt.contains(&it)))
        .map(|(_, origin)| origin.id)
        .collect();

    // The clauses for remote addresses name no port. They go with the last flow that they lead to.
    let conjunctions = |are_stale: bool| -> HashSet<u32> {
        let chosen = flows().filter(|(_, origin)| stale.contains(&origin.id) == are_stale);
        chosen
            .filter_map(|(flow, _)| value(flow, CONJ_ID))
            .collect()
    };
    let ended: HashSet<u32> = &conjunctions(true) - &conjunctions(false);
    let leads_nowhere = |flow: FlowView<'_>| {
        let is_ended =
            |it| matches!(it, Action::Conjunction(clause) if ended.contains(&clause.id()));
        flow.is_conjunction() && flow.instructions().applied().iter().all(is_ended)
    };
    stale.extend(
        unconfirmed()
            .filter(|it| leads_nowhere(it.0))
            .map(|it| it.1.id),
    );
    stale
}

fn value(flow: FlowView<'_>, field: impl Into<Field>) -> Option<u32> {
    let entry = flow.matching().get(field)?;
    Some(u32::from_be_bytes(entry.value().try_into().ok()?))
}
