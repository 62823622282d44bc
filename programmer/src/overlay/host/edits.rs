//! The tags, MTUs and marks of the integration bridge's ports, and its record of networks.

use hashbrown::HashSet;
use ovsdb_proto::{Condition, Datum, Mutation, Operation, Uuid, Values};

use super::members::{JOINED_KEY, Member};
use super::record::Record;
use super::wiring::Edits;
use crate::vswitch::{BridgeRecord, Interface, NETWORKS_KEY};

/// `records` has the bridge's record as it is, and as it should be.
pub(super) fn correct(
    bridge: &BridgeRecord,
    members: &[Member],
    records: [&Record; 2],
    edits: &mut Edits,
) {
    let [before, after] = records;
    for member in members {
        let (port, tag) = (&*member.interface, Some(member.network.local_vlan.into()));
        set_tag(port, tag, edits);
        set_mark(port, Some(member.mark()), edits);
        // A lower MTU that somebody else has asked for stays.
        let [old, new] = [before, after].map(|it| it.mtu(member.network).map(i64::from));
        if let Some(mtu) = new
            && port.kind == "internal"
            && port.mtu != new
            && port
                .mtu
                .is_none_or(|asked| asked > mtu || Some(asked) == old)
        {
            let row = Values::new().set("mtu_request", mtu);
            (edits.transaction).push(Operation::update(
                "Interface",
                [Condition::row(port.uuid)],
                row,
            ));
            (edits.changes).push(format!(
                "~ port {} mtu_request={mtu}",
                port.name.escape_debug()
            ));
        }
    }
    let joined: HashSet<Uuid> = members.iter().map(|it| it.interface.uuid).collect();
    for port in &bridge.interfaces {
        if port.external_ids.contains_key(JOINED_KEY) && !joined.contains(&port.uuid) {
            set_tag(port, None, edits);
            set_mark(port, None, edits);
        }
    }
    if before != after {
        set_key(
            "Bridge",
            bridge.uuid,
            NETWORKS_KEY,
            Some(after.text()),
            edits,
        );
    }
}

fn set_tag(port: &Interface, tag: Option<i64>, edits: &mut Edits) {
    if port.tag != tag {
        let row = Values::new().set("tag", Datum::set(tag));
        (edits.transaction).push(Operation::update(
            "Port",
            [Condition::row(port.port_uuid)],
            row,
        ));
        let tag = tag.map_or("[]".to_owned(), |it| it.to_string());
        (edits.changes).push(format!("~ port {} tag={tag}", port.name.escape_debug()));
    }
}

fn set_mark(port: &Interface, mark: Option<String>, edits: &mut Edits) {
    if port.external_ids.get(JOINED_KEY) != mark.as_ref() {
        set_key("Interface", port.uuid, JOINED_KEY, mark, edits);
    }
}

/// The row's other keys stay as they are. This is bookkeeping, so no diff shows it.
fn set_key(table: &str, row: Uuid, key: &str, value: Option<String>, edits: &mut Edits) {
    let insert = value.map(|it| Mutation::insert("external_ids", Datum::map([(key, it)])));
    let mutations = [Mutation::delete("external_ids", key)]
        .into_iter()
        .chain(insert);
    (edits.transaction).push(Operation::mutate(table, [Condition::row(row)], mutations));
}
