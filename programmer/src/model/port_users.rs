//! Counts the flows and groups that use ports.

use std::collections::BTreeMap;

/// Counts one user once for each of `ports`, however often it names that one.
pub(crate) fn count_user<K: Ord>(users: &mut BTreeMap<K, usize>, ports: impl Iterator<Item = K>) {
    let mut ports: Vec<K> = ports.collect();
    ports.sort_unstable();
    ports.dedup();
    for port in ports {
        *users.entry(port).or_default() += 1;
    }
}
