//! What the bridge should hold, worked out from text and so without the product's linking.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::rules::{Action, Bridge, Item, Key, OURS, Port, Ports, Scope};

/// The scopes, by number.
pub(super) type State = [Option<Scope>; 3];

/// What one state calls for, given the ports.
#[derive(Default)]
pub(super) struct Wanted {
    pub(super) items: Bridge,
    /// The flows that the switch refuses, each with its scope.
    pub(super) refused: BTreeMap<Key, u8>,
    pub(super) lacks_port: bool,
    /// The priorities of the flows that match an absent port. An earlier drop may stay in their place.
    pub(super) blocked: BTreeSet<u16>,
    pub(super) learns: bool,
    pub(super) unused_tunnels: usize,
}

/// Whether a `learn` action is desired, so that learned flows are to be left alone.
pub(super) fn learns(state: &State) -> bool {
    (state.iter().flatten()).any(|scope| scope.1.contains(&Some(Action::Learn)))
}

pub(super) fn wanted(state: &State, ports: &Ports) -> Wanted {
    let is_used = |port: &Port| {
        state
            .iter()
            .flatten()
            .any(|scope| scope.tunnels().any(|it| it == *port))
    };
    let mut wanted = Wanted {
        learns: learns(state),
        unused_tunnels: ports
            .keys()
            .filter(|port| port.is_tunnel() && !is_used(port))
            .count(),
        ..Wanted::default()
    };
    for scope in state.iter().flatten() {
        for rule in scope.rules() {
            let text = rule.text(OURS, |port| {
                let number = ports.get(&port).copied().flatten();
                wanted.lacks_port |= number.is_none();
                number.map(|number| number.to_string())
            });
            let Some(item) = text.map(Item::parse) else {
                wanted
                    .blocked
                    .extend(rule.fixed(OURS).flow().map(|it| it.priority()));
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
