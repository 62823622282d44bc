//! From a port's name to the number that it has now, and back.

use std::sync::Arc;

use hashbrown::HashMap;
use ofproto::text::PortNames;
use ofproto::{Flow, PortNo};

use super::inventory::{BridgeRecord, FIRST_RESERVED_OFPORT, Interface};
use super::shown_labels::{ShownLabel, ShownLabels};
use super::{TableNames, near_names};
use crate::model::{Bindings, Error, Resource};

/// OpenFlow 1.3 cuts port names to this many bytes, and so do pasted dumps.
pub(crate) const OPENFLOW_NAME_BYTES: usize = 15;

/// The label of a number that no port has.
const VACANT: &str = "no port at number ";

/// Why a port has no number.
#[derive(Clone, Debug, PartialEq)]
enum NoNumber {
    /// The `error` column, if the switch has filled it in.
    Failed(Option<String>),
    Ambiguous,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PortMap {
    by_name: HashMap<Arc<str>, Result<PortNo, NoNumber>>,
    by_number: HashMap<PortNo, Arc<str>>,
    /// Whether the names are OpenFlow's, which may have been cut short.
    shortened: bool,
    /// The label of the port at each number, if [labels](Self::add_labels) were added.
    labels: Option<HashMap<PortNo, Arc<str>>>,
    shown: ShownLabels,
    /// Tables are bound and printed by name wherever ports are.
    pub(crate) tables: TableNames,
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

    /// Lets ports be named by labels that outlast their numbers. A label with no interface stands
    /// for no port, even if there is one of that name.
    pub(crate) fn add_labels<'a>(
        &mut self,
        labels: impl Iterator<Item = (&'a Arc<str>, ShownLabel, Option<&'a Interface>)>,
    ) {
        let mut by_number: HashMap<PortNo, Arc<str>> = HashMap::new();
        for (label, shown, interface) in labels {
            self.shown.0.insert(label.clone(), shown);
            let Some(interface) = interface else {
                self.by_name.remove(label);
                continue;
            };
            self.alias(label.clone(), interface);
            if let Some(number) = interface.number() {
                by_number.entry(number).or_insert_with(|| label.clone());
            }
        }
        self.labels = Some(by_number);
    }

    /// The ports that have numbers, as interfaces with no row.
    pub(crate) fn to_interfaces(&self) -> Vec<Arc<Interface>> {
        let interface = |(&number, name): (&PortNo, &Arc<str>)| {
            let mut interface = Interface {
                name: name.clone(),
                ..Interface::default()
            };
            interface.set_number(Some(number));
            Arc::new(interface)
        };
        self.by_number.iter().map(interface).collect()
    }

    /// A name for the port at this number that still fits it after the number changes. If no port
    /// has the number, the name resolves only for as long as that stays so.
    pub(crate) fn label(&self, number: PortNo) -> Arc<str> {
        let known = self
            .labels
            .as_ref()
            .and_then(|labels| labels.get(&number))
            .or_else(|| self.by_number.get(&number));
        known
            .cloned()
            .unwrap_or_else(|| format!("{VACANT}{}", number.get()).into())
    }

    /// Whether the switch, which gave this map, disagrees with what OVSDB says of the interface.
    pub(crate) fn contradicts(&self, interface: &Interface) -> bool {
        let known = self.resolve(&interface.name);
        known.or_else(|| self.confirmed_number(interface)) != interface.number()
    }

    /// The interface's number according to the switch, which gave this map. A name that may have
    /// been cut short could be another port's, so it can confirm the database's number, but cannot
    /// supply a different one.
    pub(crate) fn confirmed_number(&self, interface: &Interface) -> Option<PortNo> {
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
            .insert(name, Err(NoNumber::Failed(Some(reason.to_owned()))));
    }

    /// Takes names, each with the port name to print for it and perhaps an interface. A name gets
    /// its interface's number, or else a free number that is not in `avoid`.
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

    fn insert_unless_taken(&mut self, name: Arc<str>, state: Result<PortNo, NoNumber>) {
        let entry = self.by_name.entry(name);
        entry
            .and_modify(|taken| *taken = Err(NoNumber::Ambiguous))
            .or_insert(state);
    }

    fn state(&self, name: &str) -> Option<&Result<PortNo, NoNumber>> {
        match self.by_name.get(name) {
            None if self.shortened => self.by_name.get(shorten(name)),
            state => state,
        }
    }

    pub(crate) fn resolve(&self, name: &str) -> Option<PortNo> {
        match self.state(name) {
            Some(state) => state.as_ref().ok().copied(),
            None => vacant_number(name)
                .filter(|number| self.labels.is_some() && !self.by_number.contains_key(number)),
        }
    }

    /// The error for the first of `names`, in alphabetical order, that fits several ports.
    pub(crate) fn refuse_ambiguous<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
    ) -> Option<Error> {
        let name = names
            .filter(|name| self.state(name) == Some(&Err(NoNumber::Ambiguous)))
            .min()?;
        let fix = if self.shortened {
            "use its number, or its full name and the switch's database"
        } else {
            "use its full name"
        };
        Some(Error::AmbiguousPort(format!(
            "{}; {fix}",
            self.explain(name)
        )))
    }

    pub(crate) fn shared_name(&self, number: PortNo) -> Option<Arc<str>> {
        self.by_number.get(&number).cloned()
    }

    pub(crate) fn bindings(&self) -> Bindings {
        let numbered = (self.by_name.iter())
            .filter_map(|(name, state)| Some((name.clone(), *state.as_ref().ok()?)));
        Bindings {
            ports: numbered.collect(),
            tables: self.tables.bindings(),
        }
    }

    /// A flow's text, with its ports' names in place of any labels.
    pub(crate) fn show_flow(&self, flow: &Flow) -> String {
        self.shown.flow(flow)
    }

    pub(crate) fn show_resource(&self, resource: &Resource) -> String {
        self.shown.resource(resource)
    }

    /// The name of the port that a label stands for.
    pub(crate) fn show_label<'a>(&'a self, label: &'a str) -> &'a str {
        self.shown.0.get(label).map_or(label, |it| &it.name)
    }

    /// Says why a name or a label does not resolve.
    pub(crate) fn explain(&self, label: &str) -> String {
        let name = self.show_label(label);
        match self.state(label) {
            Some(Err(NoNumber::Failed(Some(error)))) => {
                format!("port {name:?} has no number: {}", error.escape_debug())
            }
            Some(Err(NoNumber::Failed(None))) => format!("port {name:?} has no number"),
            Some(Err(NoNumber::Ambiguous)) => format!(
                "port {name:?} is ambiguous: several ports share its first \
                 {OPENFLOW_NAME_BYTES} characters"
            ),
            None if vacant_number(name).is_some() => {
                format!("there was {name} when it was written, and now there is one")
            }
            Some(Ok(_)) | None => match self.shown.0.get(label) {
                Some(ShownLabel { detail, .. }) => {
                    let namesake = match self.by_number.values().any(|it| **it == *name) {
                        true => ", and the port that has its name now is another",
                        false => "",
                    };
                    format!(
                        "port {name:?}{detail} is not on the bridge{namesake}; if it is gone for \
                         good, use `flow-sync forget` with --held"
                    )
                }
                None => {
                    let guess =
                        near_names::suggest(name, self.by_number.values().map(AsRef::as_ref));
                    format!("port {name:?} is not on the bridge{guess}")
                }
            },
        }
    }
}

impl PortNames for PortMap {
    fn name(&self, port: PortNo) -> Option<&str> {
        self.by_number.get(&port).map(AsRef::as_ref)
    }

    fn table_name(&self, table: u8) -> Option<&str> {
        self.tables.name(table)
    }
}

pub(crate) fn vacant_number(label: &str) -> Option<PortNo> {
    label.strip_prefix(VACANT)?.parse().ok().map(PortNo::new)
}

fn state_of(interface: &Interface) -> Result<PortNo, NoNumber> {
    interface
        .number()
        .ok_or_else(|| NoNumber::Failed(interface.error.clone()))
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
