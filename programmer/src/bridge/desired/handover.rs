//! Passes keys from one version of a scope to the next, so that a small change to a large scope
//! disturbs only what it changes.

use super::keys::{KeyId, Keys};
use super::versions::{FlowRef, VersionId};
use crate::vswitch::PortMap;

/// One pass over all keys is faster than a lookup for more than one in this many.
const KEYS_PER_LOOKUP: usize = 16;

/// Those of a version's flows that the other version has too.
#[derive(Debug, Default)]
pub(super) struct Marks {
    by_index: Vec<bool>,
    /// Whether it is known that they are all [plain](super::usage::Usage::is_plain).
    pub(super) are_plain: bool,
}

impl Marks {
    pub(super) fn has(&self, at: FlowRef) -> bool {
        self.by_index.get(at.index as usize) == Some(&true)
    }
}

/// Lets each flow of `new` take the place of an equal one of `old`. That changes nothing that is
/// wanted, so no observer hears of it. Returns the marks for `old`, and for `new`.
pub(super) fn hand_over(
    keys: &mut Keys,
    old: VersionId,
    new: VersionId,
    ports: Option<&PortMap>,
    are_plain: bool,
) -> (Marks, Marks) {
    let count = keys.versions().flows(old).len();
    let mut led = Vec::new();
    if count * KEYS_PER_LOOKUP > keys.len() {
        led.resize(count, None);
        for id in keys.ids().filter(|&id| keys.leader(id).version == old) {
            led[keys.leader(id).index as usize] = Some(id);
        }
    }
    let mut next = 0;
    let forerunners = keys.versions().refs(new).map(|heir| {
        if let Some(ports) = ports {
            keys.versions_mut().link(heir, ports);
        }
        // Most flows follow the same flow as before.
        let guess = led.get(next).copied().flatten();
        let index = (guess.and_then(|id| keys.pass_on(id, old, heir)))
            .or_else(|| keys.pass_on(key_of(keys, heir)?, old, heir))?;
        next = index as usize + 1;
        Some(index)
    });
    let mut forerunners: Vec<Option<u32>> = forerunners.collect();
    // A line that repeats a key may replace its flow, which must then count as left behind.
    for other in keys.versions().refs(new) {
        if forerunners[other.index as usize].is_none()
            && let Some(id) = key_of(keys, other).filter(|&id| keys.leader(id).version == new)
            && let Some(index) = forerunners[keys.leader(id).index as usize].take()
        {
            keys.pass_on(
                id,
                new,
                FlowRef {
                    version: old,
                    index,
                },
            );
        }
    }
    let mut given = vec![false; count];
    (forerunners.iter().flatten()).for_each(|&index| given[index as usize] = true);
    let taken = forerunners.iter().map(Option::is_some).collect();
    [given, taken]
        .map(|by_index| Marks {
            by_index,
            are_plain,
        })
        .into()
}

fn key_of(keys: &Keys, at: FlowRef) -> Option<KeyId> {
    keys.find(keys.versions().flow(at).view())
}
