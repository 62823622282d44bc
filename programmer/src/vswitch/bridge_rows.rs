//! The creation and the deletion of a bridge, as OVSDB transactions.

use blake2::{Blake2s256, Digest};
use data_encoding::HEXLOWER;
use ofproto::Cookie;
use ovsdb_proto::{Condition, Datum, Mutation, Operation, Transaction, Uuid, Values};

use super::BridgeRecord;
use super::inventory::OWNER_KEY;
use super::port_rows::row;
use crate::model::BridgeSpec;

/// `root` is the row of the `Open_vSwitch` table.
pub(crate) fn creation(root: Uuid, name: &str, spec: &BridgeSpec, owner: Cookie) -> Transaction {
    let mut transaction = Transaction::new();
    let named = || Values::new().set("name", name);
    let interface = transaction.insert("Interface", named().set("type", "internal"));
    let port = transaction.insert("Port", named().set("interfaces", interface));
    // Otherwise a new port can change the datapath id, which ends every OpenFlow connection.
    let digest = Blake2s256::digest(format!("{root}{name}"));
    let datapath_id = format!("0000{}", HEXLOWER.encode(&digest[..6]));
    let bridge = named()
        .set("ports", port)
        .set("fail_mode", spec.fail_mode_name())
        .set("protocols", Datum::set(&spec.0.protocols))
        .set("datapath_type", &spec.0.datapath_type)
        .set("other_config", Datum::map([("datapath-id", datapath_id)]))
        .set("external_ids", Datum::map([(OWNER_KEY, owner.to_string())]));
    let bridge = transaction.insert("Bridge", bridge);
    let add = Mutation::insert("bridges", bridge);
    transaction.push(Operation::mutate("Open_vSwitch", row(root), [add]));
    transaction
}

/// It fails if another program has just added a port, or has ever set a controller or the like.
pub(crate) fn deletion(bridge: &BridgeRecord) -> Transaction {
    let mut transaction = Transaction::new();
    let ports = Datum::set(bridge.interfaces.iter().map(|it| it.port_uuid));
    let unchanged = [
        Condition::equal("_uuid", bridge.uuid),
        Condition::equal("ports", ports),
    ];
    let unused = ["controller", "ipfix", "mirrors", "netflow", "sflow"];
    let unused = unused.map(|column| Condition::equal(column, Datum::empty()));
    transaction.push(Operation::require_some(
        "Bridge",
        unchanged.into_iter().chain(unused),
    ));
    let remove = Mutation::delete("bridges", bridge.uuid);
    transaction.push(Operation::mutate("Open_vSwitch", [], [remove]));
    transaction
}
