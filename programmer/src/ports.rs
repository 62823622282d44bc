//! From a port's name to the number that it has now, and back.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::PortNo;
use ofproto::text::PortNames;

use crate::inventory::{BridgeRecord, Interface};

/// OpenFlow 1.3 cuts port names to this many bytes, and so do pasted dumps.
const OPENFLOW_NAME_BYTES: usize = 15;
const LOCAL_OFPORT: i64 = 0xfffe;

/// Why a port has no number.
#[derive(Clone, Debug, PartialEq)]
enum Trouble {
    /// The `error` column, if the switch has filled it in.
    Failed(Option<String>),
    Ambiguous,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PortMap {
    by_name: HashMap<Arc<str>, Result<PortNo, Trouble>>,
    by_number: HashMap<PortNo, Arc<str>>,
    /// Whether the names are OpenFlow's, which may have been cut short.
    shortened: bool,
}

impl PortMap {
    pub(crate) fn from_database(bridge: &BridgeRecord) -> Self {
        let mut map = Self::default();
        let state = |interface: &Interface| {
            number_of(interface).ok_or_else(|| Trouble::Failed(interface.error.clone()))
        };
        for interface in &bridge.interfaces {
            if interface.name.len() > OPENFLOW_NAME_BYTES {
                map.insert_unless_taken(shorten(&interface.name).into(), state(interface));
            }
        }
        for interface in &bridge.interfaces {
            map.by_name.insert(interface.name.clone(), state(interface));
            map.by_number
                .extend(number_of(interface).map(|port| (port, interface.name.clone())));
        }
        map
    }

    pub(crate) fn from_openflow(ports: impl IntoIterator<Item = (Arc<str>, PortNo)>) -> Self {
        let mut map = Self {
            shortened: true,
            ..Self::default()
        };
        for (name, number) in ports {
            map.insert_unless_taken(name, Ok(number));
        }
        let numbered = map.by_name.iter();
        map.by_number = numbered
            .filter_map(|(name, state)| Some((*state.as_ref().ok()?, name.clone())))
            .collect();
        map
    }

    fn insert_unless_taken(&mut self, name: Arc<str>, state: Result<PortNo, Trouble>) {
        let entry = self.by_name.entry(name);
        entry
            .and_modify(|taken| *taken = Err(Trouble::Ambiguous))
            .or_insert(state);
    }

    fn state(&self, name: &str) -> Option<&Result<PortNo, Trouble>> {
        self.by_name
            .get(if self.shortened { shorten(name) } else { name })
    }

    pub(crate) fn resolve(&self, name: &str) -> Option<PortNo> {
        self.state(name)?.as_ref().ok().copied()
    }

    /// Says why `name` does not resolve.
    pub(crate) fn explain(&self, name: &str) -> String {
        match self.state(name) {
            Some(Err(Trouble::Failed(Some(error)))) => {
                format!("port {name:?} has no number: {}", error.escape_debug())
            }
            Some(Err(Trouble::Failed(None))) => format!("port {name:?} has no number"),
            Some(Err(Trouble::Ambiguous)) => format!(
                "port {name:?} is ambiguous: several ports share its first \
                 {OPENFLOW_NAME_BYTES} characters"
            ),
            Some(Ok(_)) | None => format!("port {name:?} is not on the bridge"),
        }
    }
}

impl PortNames for PortMap {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.by_number.get(&port).map(AsRef::as_ref)
    }
}

fn number_of(interface: &Interface) -> Option<PortNo> {
    match interface.ofport? {
        LOCAL_OFPORT => Some(PortNo::LOCAL),
        number @ 1..0xff00 => u32::try_from(number).ok().map(PortNo::new),
        _ => None,
    }
}

fn shorten(name: &str) -> &str {
    name.get(..OPENFLOW_NAME_BYTES).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(ports: &[(&str, i64)]) -> PortMap {
        let interface = |&(name, ofport): &(&str, i64)| {
            Arc::new(Interface {
                name: name.into(),
                ofport: Some(ofport),
                ..Interface::default()
            })
        };
        let interfaces = ports.iter().map(interface).collect();
        PortMap::from_database(&BridgeRecord {
            interfaces,
            ..BridgeRecord::default()
        })
    }

    #[test]
    fn a_failed_port_has_no_number_and_the_bridge_is_local() {
        let ports = map(&[("br0", 65534), ("broken", -1), ("vm", 7)]);
        assert_eq!(ports.resolve("br0"), Some(PortNo::LOCAL));
        assert_eq!(ports.resolve("broken"), None);
        assert_eq!(ports.resolve("vm"), Some(PortNo::new(7)));
    }

    #[test]
    fn a_name_cut_short_resolves_only_when_it_is_unique() {
        let ports = map(&[
            ("patch-provnet-aaa", 1),
            ("patch-provnet-bb1", 2),
            ("patch-provnet-bb2", 3),
        ]);
        assert_eq!(ports.resolve("patch-provnet-a"), Some(PortNo::new(1)));
        assert_eq!(ports.resolve("patch-provnet-b"), None);
        assert!(ports.explain("patch-provnet-b").contains("ambiguous"));
        assert_eq!(ports.resolve("patch-provnet-bb2"), Some(PortNo::new(3)));
    }
}
