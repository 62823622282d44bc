//! The ports of the private switch: one for each that the flows, the groups or the packets mention.
//!
//! The switch knows them only by number, so a name can be anything, and a tunnel needs no underlay.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use ofproto::{Port, PortNo};

use super::file::Case;
use super::pipeline::Pipeline;
use super::words;

const LAST_NUMBER: u32 = 65_279;
/// Names get numbers from here up, away from the small ones that flows load into registers.
const FIRST_FOR_NAMES: u32 = 32_768;

#[derive(Default)]
pub struct StandIns {
    numbers: BTreeMap<Arc<str>, PortNo>,
    names: BTreeMap<PortNo, Arc<str>>,
    /// With the reserved ports that are mentioned.
    all: BTreeSet<PortNo>,
    in_files: HashSet<PortNo>,
    /// Those of the packets and the groups.
    first: BTreeSet<PortNo>,
}

impl StandIns {
    /// `given` has the numbers from `--port`.
    pub fn new(
        pipeline: &Pipeline<'_>,
        cases: &[Case<'_>],
        given: &[(String, PortNo)],
    ) -> Result<Self> {
        let mut ports = Self::default();
        for (name, number) in given {
            if let Some(other) = ports.names.get(number).filter(|it| ***it != **name) {
                bail!("--port gives {number} to both {other:?} and {name:?}; keep one");
            }
            let earlier = ports.add_name(name.as_str().into(), *number);
            ensure!(
                earlier.is_none_or(|it| it == *number),
                "--port gives {name:?} two numbers; keep one"
            );
        }

        let (mut names, mut numbers) = (BTreeSet::new(), HashSet::new());
        for flow in pipeline.flows() {
            names.extend(flow.port_names());
            numbers.extend(flow.view().ports());
        }
        for group in pipeline.groups() {
            names.extend(group.port_names());
            numbers.extend(group.ports());
        }
        // What stands in a flow for a name has no 16-bit form.
        numbers.retain(|it| it.to_u16().is_some_and(|it| it != 0));
        ports.all.extend(&numbers);
        let mut all_names = names.clone();
        for port in cases.iter().flat_map(Case::ports) {
            match port {
                Port::Number(number) => ports.all.extend([number]),
                Port::Name(name) => all_names.extend([name]),
                _ => {}
            }
        }

        all_names.retain(|name| !ports.numbers.contains_key(*name));
        let taken = ports.all.clone();
        let mut free = ((FIRST_FOR_NAMES..=LAST_NUMBER).chain((1..FIRST_FOR_NAMES).rev()))
            .map(PortNo::new)
            .filter(|it| !taken.contains(it));
        for name in all_names {
            let Some(number) = free.next() else {
                bail!(
                    "the files and the packets mention more than the {LAST_NUMBER} ports that a bridge can have"
                );
            };
            ports.add_name(name.clone(), number);
        }
        numbers.extend(names.into_iter().filter_map(|it| ports.number_of(it)));
        ports.in_files = numbers;

        let in_packets = cases.iter().flat_map(Case::ports);
        let mut first: BTreeSet<PortNo> = in_packets.filter_map(|it| ports.number(it)).collect();
        for group in pipeline.groups() {
            first.extend(group.ports());
            first.extend(group.port_names().filter_map(|it| ports.number_of(it)));
        }
        ports.first = &first & &ports.all;
        Ok(ports)
    }

    /// Returns the number that the name had before.
    fn add_name(&mut self, name: Arc<str>, number: PortNo) -> Option<PortNo> {
        self.all.insert(number);
        self.names.insert(number, name.clone());
        self.numbers.insert(name, number)
    }

    pub fn all(&self) -> &BTreeSet<PortNo> {
        &self.all
    }

    /// Those that are enough for most packets. Thousands of ports take the switch long to make.
    pub fn first(&self) -> &BTreeSet<PortNo> {
        &self.first
    }

    pub fn is_mentioned(&self, port: PortNo) -> bool {
        self.all.contains(&port)
    }

    pub fn number_of(&self, name: &str) -> Option<PortNo> {
        self.numbers.get(name).copied()
    }

    pub fn number(&self, port: &Port) -> Option<PortNo> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => self.number_of(name),
            _ => None,
        }
    }

    /// Its name if it has one, and else its number or reserved word.
    pub fn name(&self, port: PortNo) -> String {
        let name = self.names.get(&port);
        name.map_or_else(|| port.to_string(), Arc::to_string)
    }

    /// The port as an expectation spells it.
    pub fn spelling(&self, port: PortNo) -> String {
        let Some(name) = self.names.get(&port) else {
            return port.to_string();
        };
        let is_plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c))
            && !name.eq_ignore_ascii_case("drop")
            && words::port(name).is_ok_and(|it| it == Port::named(name.clone()));
        match is_plain {
            true => name.to_string(),
            false => serde_json::Value::from(&**name).to_string(),
        }
    }

    /// A hint for a port that may be mistyped, as no flow or group mentions it.
    pub fn hint(&self, port: PortNo) -> Option<String> {
        let near = self.near_name(port)?;
        let port = self.spelling(port);
        Some(format!("no flow or group mentions port {port}{near}"))
    }

    pub fn looks_mistyped(&self, port: PortNo) -> bool {
        self.near_name(port).is_some_and(|it| !it.is_empty())
    }

    /// For a port that the files do not mention, the end of a message. It is empty if no name is near.
    fn near_name(&self, port: PortNo) -> Option<String> {
        if port.is_reserved() || self.in_files.contains(&port) {
            return None;
        }
        let known = self
            .numbers
            .iter()
            .filter(|it| self.in_files.contains(it.1));
        Some(flow_programmer::suggest_name(
            &self.name(port),
            known.map(|it| &**it.0),
        ))
    }
}
