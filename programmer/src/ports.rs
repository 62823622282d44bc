//! From a port's name to the number that it has now, and back.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::PortNo;
use ofproto::text::PortNames;

use crate::error::Error;
use crate::inventory::{BridgeRecord, FIRST_RESERVED_OFPORT, Interface};

/// OpenFlow 1.3 cuts port names to this many bytes, and so do pasted dumps.
pub(crate) const OPENFLOW_NAME_BYTES: usize = 15;

/// The identity of a number that no port has.
const VACANT: &str = "no port at number ";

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
    /// For the guard: what each number stands for, whatever its port is called.
    identities: Option<HashMap<PortNo, Arc<str>>>,
}

impl PortMap {
    pub(crate) fn from_database(bridge: &BridgeRecord) -> Self {
        let mut map = Self::default();

        for interface in &bridge.interfaces {
            if interface.name.len() > OPENFLOW_NAME_BYTES {
                map.insert_unless_taken(shorten(&interface.name).into(), state_of(interface));
            }
        }
        for interface in &bridge.interfaces {
            map.by_name
                .insert(interface.name.clone(), state_of(interface));
            map.by_number.extend(
                interface
                    .number()
                    .map(|port| (port, interface.name.clone())),
            );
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

    /// Lets ports be named by their identities too.
    pub(crate) fn add_identities(&mut self, interfaces: &[Arc<Interface>]) {
        let mut identities: HashMap<PortNo, Arc<str>> = HashMap::new();
        for interface in interfaces {
            let identity = interface.identity();
            // A duplicate tunnel has its rival's identity, and no number.
            if interface.number().is_some() || !self.by_name.contains_key(&identity) {
                self.alias(identity.clone(), interface);
            }
            identities.extend(interface.number().map(|number| (number, identity)));
        }
        self.identities = Some(identities);
    }

    /// A name for the port at this number that holds when the number changes. That of a vacant
    /// number resolves only for as long as no port takes it.
    pub(crate) fn identity(&self, number: PortNo) -> Arc<str> {
        let known = self
            .identities
            .as_ref()
            .and_then(|identities| identities.get(&number))
            .or_else(|| self.by_number.get(&number));
        known
            .cloned()
            .unwrap_or_else(|| format!("{VACANT}{}", number.get()).into())
    }

    /// Whether the switch, which gave this map, disagrees with what OVSDB says of the interface.
    pub(crate) fn contradicts(&self, interface: &Interface) -> bool {
        let known = self.resolve(&interface.name);
        known.or_else(|| self.vouched_number(interface)) != interface.number()
    }

    /// The interface's number as far as the switch, which gave this map, bears it out. A name that
    /// may have been cut short could be another port's, so it can only cast doubt.
    pub(crate) fn vouched_number(&self, interface: &Interface) -> Option<PortNo> {
        let (name, claimed) = (&*interface.name, interface.number());
        match self.resolve(name) {
            Some(number) if name.len() < OPENFLOW_NAME_BYTES => Some(number),
            Some(number) => claimed.filter(|&claimed| claimed == number),
            None => claimed.filter(|claimed| !self.by_number.contains_key(claimed)),
        }
    }

    /// Makes `name` stand for an interface that may have another name.
    pub(crate) fn alias(&mut self, name: Arc<str>, interface: &Interface) {
        self.by_name.insert(name, state_of(interface));
    }

    /// Makes `name` stand for no port, even if there is one of that name.
    pub(crate) fn withhold(&mut self, name: Arc<str>, reason: &str) {
        self.by_name
            .insert(name, Err(Trouble::Failed(Some(reason.to_owned()))));
    }

    /// Gives each name the number of its interface, or else a free one that prints as `port`.
    pub(crate) fn invent<'a>(
        &mut self,
        ports: impl Iterator<Item = (&'a str, &'a Arc<str>, Option<&'a Interface>)>,
        avoid: &[PortNo],
    ) {
        let mut candidates = (1..FIRST_RESERVED_OFPORT)
            .rev()
            .map(PortNo::new)
            .filter(|number| !avoid.contains(number));
        for (name, port, interface) in ports {
            let free = || candidates.find(|number| !self.by_number.contains_key(number));
            if let Some(number) = interface.and_then(Interface::number).or_else(free) {
                self.by_name.insert(name.into(), Ok(number));
                self.by_number.insert(number, port.clone());
            }
        }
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
        match self.state(name) {
            Some(state) => state.as_ref().ok().copied(),
            None => vacant_number(name)
                .filter(|number| self.identities.is_some() && !self.by_number.contains_key(number)),
        }
    }

    /// The error for the first of `names`, in alphabetical order, that fits several ports.
    pub(crate) fn refuse_ambiguous<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> Option<Error> {
        let name = names
            .filter(|name| self.state(name) == Some(&Err(Trouble::Ambiguous)))
            .min()?;
        let fix = match self.shortened {
            true => "use its number, or its full name and the switch's database",
            false => "use its full name",
        };
        Some(Error::AmbiguousPort(format!(
            "{}; {fix}",
            self.explain(name)
        )))
    }

    pub(crate) fn shared_name(&self, number: PortNo) -> Option<Arc<str>> {
        self.by_number.get(&number).cloned()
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
            None if vacant_number(name).is_some() => {
                format!("there was {name} when it was written, and now there is one")
            }
            Some(Ok(_)) | None => format!("port {name:?} is not on the bridge"),
        }
    }
}

impl PortNames for PortMap {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.by_number.get(&port).map(AsRef::as_ref)
    }
}

pub(crate) fn vacant_number(identity: &str) -> Option<PortNo> {
    identity.strip_prefix(VACANT)?.parse().ok().map(PortNo::new)
}

fn state_of(interface: &Interface) -> Result<PortNo, Trouble> {
    interface
        .number()
        .ok_or_else(|| Trouble::Failed(interface.error.clone()))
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
