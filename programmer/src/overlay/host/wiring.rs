//! The two bridges, and the patch ports between them. Nothing that another program made is changed.

use std::sync::Arc;

use ovsdb_proto::{Condition, Mutation, Operation, Transaction, Values};

use super::{Layout, Site};
use crate::BridgeSpec;
use crate::overlay::entry::quoted;
use crate::vswitch::{BridgeRecord, Interface, Inventory, bridge_rows, port_rows};

/// Marks a patch port that we made. Its value is the tunnel bridge's name.
const PATCH_KEY: &str = "flow-sync-patch";
const PEER: &str = "peer";

/// The next changes to the switch's database.
#[derive(Debug, Default)]
pub(super) struct Edits {
    pub(super) transaction: Transaction,
    /// What it does, and what has to wait for the next, as the lines of a diff.
    pub(super) changes: Vec<String>,
    pub(super) later: Vec<String>,
}

/// How the bridges stand.
#[derive(Debug, Default)]
pub(super) struct Wiring {
    /// The name of the integration bridge's patch port, and its row once that is as it should be.
    pub(super) patch_name: String,
    pub(super) patch: Option<Arc<Interface>>,
    /// Whether ovs-vswitchd has yet to make a bridge or a patch port of its row.
    pub(super) awaits_switch: bool,
    pub(super) obstacles: Vec<String>,
}

pub(super) fn wire(
    inventory: &Inventory,
    site: &Site,
    layout: &Layout,
    edits: &mut Edits,
) -> Wiring {
    let names = [&*site.tunnel_bridge, &layout.host.bridge];
    let mut wiring = Wiring {
        patch_name: peer_name(inventory, &layout.overlay.patch_port),
        ..Wiring::default()
    };
    let [Some(tunnel), Some(integration)] = names.map(|it| inventory.bridge(it)) else {
        add_bridges(inventory, names, site, layout, edits, &mut wiring);
        return wiring;
    };
    let (outer, inner) = (&*layout.overlay.patch_port, &*wiring.patch_name.clone());
    for (bridge, name, peer) in [(tunnel, outer, inner), (integration, inner, outer)] {
        if bridge.owner == Some(site.cookie) {
            repair_bridge(bridge, layout, edits);
        }
        let wanted = Interface {
            name: name.into(),
            kind: "patch".to_owned(),
            options: [(PEER.to_owned(), peer.to_owned())].into(),
            external_ids: [(PATCH_KEY.to_owned(), site.tunnel_bridge.clone())].into(),
            ..Interface::default()
        };
        match add_patch(inventory, bridge, &wanted, edits) {
            Ok(Some(found)) if found.ofport.is_none() => {
                wiring.awaits_switch = true;
                wiring.obstacles.push(format!(
                    "ovs-vswitchd has not made bridge {} and its patch port; check that it is running, \
                     and that it has the datapath_type {:?}",
                    bridge.name.escape_debug(),
                    datapath(bridge)
                ));
            }
            Ok(found) if name == inner => wiring.patch = found.cloned(),
            Ok(_) => {}
            Err(obstacle) => wiring.obstacles.push(obstacle),
        }
    }
    if datapath(tunnel) != datapath(integration) {
        wiring.obstacles.push(format!(
            "no patch port can join bridges {} and {}; give them the same datapath_type",
            tunnel.name.escape_debug(),
            integration.name.escape_debug()
        ));
    }
    wiring
}

fn datapath(bridge: &BridgeRecord) -> &str {
    match &*bridge.datapath_type {
        "" => "system",
        other => other,
    }
}

/// A patch port that was made by hand keeps its peer. The usual names are Neutron's.
fn peer_name(inventory: &Inventory, patch_port: &str) -> String {
    let found = inventory.find_interface(patch_port).map(|it| it.1);
    let foreign = found.filter(|it| !it.external_ids.contains_key(PATCH_KEY));
    match foreign.and_then(|it| it.options.get(PEER)) {
        Some(peer) => peer.clone(),
        None if patch_port == "patch-int" => "patch-tun".to_owned(),
        None => format!("{patch_port}-peer"),
    }
}

/// They are made one at a time.
fn add_bridges(
    inventory: &Inventory,
    names: [&str; 2],
    site: &Site,
    layout: &Layout,
    edits: &mut Edits,
    wiring: &mut Wiring,
) {
    let other = names.iter().find_map(|it| inventory.bridge(it));
    let datapath_type = (layout.host.datapath_type.as_ref()).or(other.map(|it| &it.datapath_type));
    let spec = BridgeSpec::new().datapath_type(datapath_type.cloned().unwrap_or_default());
    for name in names
        .into_iter()
        .filter(|it| inventory.bridge(it).is_none())
    {
        match (inventory.root, inventory.find_interface(name)) {
            (None, _) => {
                let obstacle = "the switch's database is empty; run `ovs-vsctl --no-wait init`";
                wiring.obstacles.push(obstacle.to_owned());
            }
            (_, Some((bridge, _))) => wiring.obstacles.push(format!(
                "bridge {} cannot be made, as a port of {} has its name",
                name.escape_debug(),
                bridge.name.escape_debug()
            )),
            (Some(root), None) => {
                let line = spec.to_string().replacen(
                    "bridge",
                    &format!("+ bridge {}", name.escape_debug()),
                    1,
                );
                if edits.transaction.is_empty() {
                    edits.transaction = bridge_rows::creation(root, name, &spec, site.cookie);
                    edits.changes.push(line);
                } else {
                    edits.later.push(line);
                }
            }
        }
    }
}

/// The datapath is corrected only while the switch has made nothing of the row.
fn repair_bridge(bridge: &BridgeRecord, layout: &Layout, edits: &mut Edits) {
    let is_unmade = bridge.interfaces.iter().all(|it| it.number().is_none());
    let datapath_type = layout.host.datapath_type.as_deref();
    let settings = [
        (!bridge.secure).then_some(("fail_mode", "secure")),
        (datapath_type.filter(|it| is_unmade && *it != bridge.datapath_type))
            .map(|it| ("datapath_type", it)),
    ];
    for (column, value) in settings.into_iter().flatten() {
        let row = Values::new().set(column, value);
        (edits.transaction).push(Operation::update(
            "Bridge",
            [Condition::row(bridge.uuid)],
            row,
        ));
        (edits.changes).push(format!(
            "~ bridge {} {column}={value}",
            bridge.name.escape_debug()
        ));
    }
}

/// Returns the port if it is as wanted already.
fn add_patch<'a>(
    inventory: &'a Inventory,
    bridge: &'a BridgeRecord,
    wanted: &Interface,
    edits: &mut Edits,
) -> Result<Option<&'a Arc<Interface>>, String> {
    let transaction = &mut edits.transaction;
    let change_ports = |bridge: &BridgeRecord, ports| {
        Operation::mutate("Bridge", [Condition::row(bridge.uuid)], [ports])
    };
    let (sign, place) = match inventory.find_interface(&wanted.name) {
        None => {
            let port = port_rows::create(wanted, transaction);
            transaction.push(change_ports(bridge, Mutation::insert("ports", port)));
            ('+', bridge)
        }
        Some((place, found)) => {
            let is_ours = found.has_external_ids(&wanted.external_ids);
            let is_patched =
                found.kind == wanted.kind && found.options.get(PEER) == wanted.options.get(PEER);
            match (place.uuid == bridge.uuid, is_ours) {
                (true, _) if is_patched => {
                    return Ok(bridge.interfaces.iter().find(|it| it.uuid == found.uuid));
                }
                (true, true) => {
                    port_rows::correct(found, wanted, transaction);
                    ('~', place)
                }
                (false, true) => {
                    transaction.push(change_ports(
                        place,
                        Mutation::delete("ports", found.port_uuid),
                    ));
                    ('-', place)
                }
                (_, false) => {
                    return Err(format!(
                        "the bridges cannot be joined, as port {} of {} is not ours and is not the \
                         patch port that they need; delete it, or set patch_port to another name",
                        quoted(&wanted.name),
                        place.name.escape_debug()
                    ));
                }
            }
        }
    };
    (edits.changes).push(format!(
        "{sign} {} ({})",
        port_rows::text(wanted),
        place.name.escape_debug()
    ));
    Ok(None)
}
