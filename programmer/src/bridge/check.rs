//! Examines desired state without a switch.

use std::collections::BTreeSet;

use ofproto::FlowView;

use super::actual::ActualFlows;
use super::desired::Desired;
use super::status::printing_order;
use super::{Batch, problems};
use crate::model::{Element, Error, Place, Problem, Resources, describe};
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

/// What a batch would put on an empty bridge that has all its ports, and that bridge's ports.
fn desire(batch: Batch) -> Result<(Desired, PortMap), Error> {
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
    Ok((desired, ports))
}

/// The flows, resources and tunnels that a batch comes to, with conjunctions merged.
pub(crate) fn elements(batch: Batch) -> Result<Vec<(Element, Option<Place>)>, Error> {
    let (desired, ports) = desire(batch)?;
    let keys = desired.keys();
    let flows = keys.ids().map(|id| {
        let leader = keys.leader(id);
        let flow = match keys.wanted(id).filter(FlowView::is_conjunction) {
            Some(union) => {
                let mut flow = union.to_flow();
                flow.name_ports(|number| ports.shared_name(number));
                flow
            }
            None => keys.versions().flow(leader).clone(),
        };
        (Element::flow(flow), keys.versions().place(leader))
    });
    let resources = (desired.resources()).map(|(it, place)| (Element::resource(it.clone()), place));
    let tunnels =
        (desired.tunnels()).map(|(it, place)| (Element::Tunnel(it.clone().into()), place));
    let all = tunnels.chain(resources).chain(flows);
    Ok(all.map(|(element, place)| (element, Some(place))).collect())
}

/// What a batch would put on an empty bridge that has all its ports, as a flow file.
pub(crate) fn render(batch: Batch) -> Result<String, Error> {
    let (desired, ports) = desire(batch)?;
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
