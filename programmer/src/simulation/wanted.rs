//! What the bridge should hold, worked out from text and so without the product's linking.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::rules::{Action, Bridge, Item, Key, OURS, Ports, Scope};

/// The scopes, by number.
pub(super) type State = [Option<Scope>; 3];

/// What one state calls for, given the ports.
#[derive(Default)]
pub(super) struct Wanted {
    pub(super) items: Bridge,
    /// The flows that the switch refuses, each with its scope.
    pub(super) refused: BTreeMap<Key, u8>,
    pub(super) lacks_port: bool,
}

pub(super) fn wanted(state: &State, ports: &Ports) -> Wanted {
    let mut wanted = Wanted::default();
    for scope in state.iter().flatten() {
        for rule in scope.rules() {
            let text = rule.text(OURS, |port| {
                let number = ports.get(&port).copied().flatten();
                wanted.lacks_port |= number.is_none();
                number.map(|number| number.to_string())
            });
            let Some(item) = text.map(Item::parse) else {
                continue;
            };
            if matches!(rule.2, Action::RefusedAtAdd | Action::RefusedAtCommit) {
                wanted.refused.insert(item.key(), scope.0);
            }
            wanted.items.insert(item.key(), item);
        }
        let keyed = |item: Rc<Item>| (item.key(), item);
        wanted.items.extend(scope.resources().map(keyed));
    }
    wanted
}
