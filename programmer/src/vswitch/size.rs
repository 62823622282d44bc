//! How much memory an inventory may take.
//!
//! That can be far more than the replica takes, since any number of bridges can refer to one port,
//! and any number of ports to one interface.

use ovsdb_proto::{Atom, Datum, Row};

const MAX_MIB: usize = 320;
/// About what each takes in an inventory, beside its text.
const INTERFACE_BYTES: usize = 320;
const MAP_BYTES: usize = 560;
const PAIR_BYTES: usize = 112;

#[derive(Debug, thiserror::Error)]
#[error("the bridges' interfaces pass the limit of {MAX_MIB} MiB in memory")]
pub(crate) struct InventorySizeError;

/// The bytes of the inventory that is being built.
#[derive(Default)]
pub(super) struct InventorySize(usize);

impl InventorySize {
    pub(super) fn add(&mut self, bytes: usize) -> Result<(), InventorySizeError> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_MIB << 20 {
            return Err(InventorySizeError);
        }
        Ok(())
    }
}

pub(super) fn interface_size(row: &Row) -> usize {
    INTERFACE_BYTES + row.columns().map(|(_, it)| size(it)).sum::<usize>()
}

fn size(datum: &Datum) -> usize {
    let length = |text: Option<&str>| text.map_or(0, str::len);
    let pair =
        |(key, value): &(Atom, Atom)| PAIR_BYTES + length(key.as_str()) + length(value.as_str());
    match datum.pairs() {
        [] => length(datum.as_str()),
        pairs => MAP_BYTES + pairs.iter().map(pair).sum::<usize>(),
    }
}
