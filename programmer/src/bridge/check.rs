//! Examines desired state without a switch.

use std::collections::BTreeSet;

use super::actual::ActualFlows;
use super::desired::Desired;
use super::status::printing_order;
use super::{Batch, problems};
use crate::model::{Error, Place, Problem, Resources, describe};
use crate::vswitch::PortMap;

/// Checks a batch without a switch. Returns each line that a later one replaces, and that line.
pub(crate) fn overridden_lines(batch: Batch) -> Result<Vec<(Place, Place)>, Error> {
    let mut desired = Desired::default();
    desired.apply(batch, &mut ActualFlows::default())?;
    if let Some(error) = desired.overlong_option(&Resources::new()) {
        return Err(error);
    }
    let place = |at| desired.keys().versions().place(at);
    let lines = desired.keys().overridden();
    Ok(lines
        .map(|(earlier, later)| (place(earlier), place(later)))
        .collect())
}

/// The groups and meters that a batch uses and does not define.
pub(crate) fn undefined_in(batch: Batch) -> Vec<Problem> {
    let mut desired = Desired::default();
    // With `hold_refused`, no batch fails.
    let _ = desired.apply(
        Batch {
            hold_refused: true,
            ..batch
        },
        &mut ActualFlows::default(),
    );
    problems::undefined(&desired, None).collect()
}

/// What a batch would put on an empty bridge that has all its ports, as a flow file.
pub(crate) fn render(batch: Batch) -> Result<String, Error> {
    let flows = batch.scopes.values().flat_map(|it| it.flows());
    let names = BTreeSet::from_iter(flows.clone().flat_map(|it| it.port_names()));
    let numbers = BTreeSet::from_iter(flows.flat_map(|it| it.view().ports()));
    // A union of conjunctions keeps only numbers, so each name needs one to be printed by.
    let mut ports = PortMap::default();
    let names = names.into_iter().map(|name| (&**name, name, None));
    ports.invent(names, &Vec::from_iter(numbers));

    let (mut desired, actual) = (Desired::default(), &mut ActualFlows::default());
    desired.set_ports(ports.clone(), actual);
    desired.apply(batch, actual)?;
    let keys = desired.keys();
    let mut ids = Vec::from_iter(keys.ids());
    ids.sort_by_key(|&id| printing_order(keys.key(id)));
    let flows = ids.into_iter().map(|id| match keys.wanted(id) {
        Some(flow) => describe(flow, &ports),
        // It names a table.
        None => keys.versions().flow(keys.leader(id)).to_string(),
    });
    let lines = (desired
        .bridge_spec()
        .into_iter()
        .map(|it| format!("# {}", it.0)))
    .chain(desired.port_specs().map(|it| format!("# {}", it.0)))
    .chain((desired.tunnels()).map(|(it, _)| format!("# tunnel {} to {}", it.name, it.remote)))
    .chain(desired.resources().map(|it| it.0.to_string()))
    .chain(flows);
    Ok(lines.map(|line| line + "\n").collect())
}
