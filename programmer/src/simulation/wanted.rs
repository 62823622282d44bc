//! What the bridge should hold, worked out from text and so without the product's linking.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::rules::{Action, Bridge, HOLDING_SCOPE, Item, Key, OURS, Ports, Scope};

/// The scopes, by number.
pub(super) type State = [Option<Scope>; 3];

/// What one state calls for, given the ports.
#[derive(Default)]
pub(super) struct Wanted {
    pub(super) items: Bridge,
    /// The keys that the switch refuses and that are held for it.
    pub(super) refused: BTreeSet<Key>,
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
            let flawed = matches!(rule.2, Action::RefusedAtAdd | Action::RefusedAtCommit);
            if flawed && scope.0 == HOLDING_SCOPE {
                wanted.refused.insert(item.key());
            }
            wanted.items.insert(item.key(), item);
        }
        let keyed = |item: Rc<Item>| (item.key(), item);
        wanted.items.extend(scope.resources().map(keyed));
    }
    wanted
}
