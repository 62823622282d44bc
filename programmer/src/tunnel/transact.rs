//! A tunnel plan as OVSDB transactions. Each is one transaction, however many ports it has,
//! because ovs-vswitchd walks every port for each transaction that it sees.

use std::sync::Arc;

use ovsdb_proto::{Atom, Condition, Datum, Mutation, Operation, Transaction, Uuid, Values};

use super::PortEdit;
use crate::inventory::Interface;

/// Creates and puts right ports. With none, it only has the switch retry failed ones.
pub(crate) fn provision(bridge: Uuid, edits: &[&PortEdit]) -> Transaction {
    let mut transaction = Transaction::new();
    // Without the bridge, the new rows would be dropped and the transaction would still succeed.
    transaction.push(Operation::require_some("Bridge", row(bridge)));
    let mut ports: Vec<Atom> = Vec::new();
    for edit in edits {
        let wanted = &edit.wanted;
        let settings = Values::new()
            .set("type", &wanted.kind)
            .set("options", Datum::map(&wanted.options));
        let marks = Datum::map(&wanted.external_ids);
        if let Some(found) = &edit.found {
            let unmark = Mutation::delete("external_ids", Datum::set(wanted.external_ids.keys()));
            transaction.push(Operation::update("Interface", row(found.uuid), settings));
            transaction.push(Operation::mutate(
                "Interface",
                row(found.uuid),
                [unmark, Mutation::insert("external_ids", marks)],
            ));
        } else {
            let interface = transaction.insert(
                "Interface",
                settings
                    .set("name", &*wanted.name)
                    .set("external_ids", marks),
            );
            ports.push(
                transaction.insert(
                    "Port",
                    Values::new()
                        .set("name", &*wanted.name)
                        .set("interfaces", interface),
                ),
            );
        }
    }
    finish(
        transaction,
        bridge,
        Mutation::insert("ports", Datum::set(ports)),
    )
}

pub(crate) fn deletion(bridge: Uuid, ports: &[Arc<Interface>]) -> Transaction {
    let ports = Datum::set(ports.iter().map(|interface| interface.port_uuid));
    finish(Transaction::new(), bridge, Mutation::delete("ports", ports))
}

fn finish(mut transaction: Transaction, bridge: Uuid, ports: Mutation) -> Transaction {
    transaction.push(Operation::mutate("Bridge", row(bridge), [ports]));
    // ovs-vswitchd copies this to cur_cfg once it has acted on the transaction.
    transaction.push(Operation::mutate(
        "Open_vSwitch",
        [],
        [Mutation::add("next_cfg", 1)],
    ));
    transaction
}

fn row(uuid: Uuid) -> [Condition; 1] {
    [Condition::equal("_uuid", uuid)]
}
