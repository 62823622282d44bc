//! The program whose flows a guard remembers.
//!
//! It writes the numbers that the ports have at that moment, and does not follow them afterwards.

use std::rc::Rc;

use ofproto::Cookie;

use super::edit::Modification;
use super::rules::{Action, Bridge, Item, Key, Port, Ports, Rule, Scope};
use super::script::OwnerStep;

/// The first cookie. Each start of the owner takes another, as Neutron's agent does.
const FIRST_COOKIE: u64 = 0xa0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Template {
    Flow(Rule, Cookie),
    /// A group's id, and the port that it outputs to.
    Group(u32, Option<Port>),
}

/// A flow or a group as the owner wrote it. A `note` action holds its serial number, by which the
/// oracle knows it again under other port numbers.
#[derive(Clone, Debug)]
pub(super) struct OwnerWrite {
    template: Template,
    pub(super) serial: usize,
    /// The ports that it uses, and the numbers that they had.
    pub(super) ports: Vec<(Port, u16)>,
}

impl OwnerWrite {
    /// As it reads under other numbers. Nothing, if it matches a port that has none.
    pub(super) fn render(&self, number: impl Fn(Port) -> Option<u16>) -> Option<Rc<Item>> {
        let uses = |port| self.ports.iter().any(|(used, _)| *used == port);
        let spell = |port| if uses(port) { number(port) } else { None };
        let text = self.template.text(spell)?;
        Some(Item::parse(format!("{text},note:{:04x}", self.serial)))
    }
}

impl Template {
    fn text(self, mut number: impl FnMut(Port) -> Option<u16>) -> Option<String> {
        match self {
            Self::Flow(rule, cookie) => rule.text(cookie, |port| Some(number(port)?.to_string())),
            Self::Group(id, port) => {
                let output = port.and_then(number).map(|port| format!(",output:{port}"));
                let output = output.unwrap_or_default();
                let bucket = format!("actions=set_field:1->reg1{output}");
                Some(format!("group_id={id},type=all,bucket={bucket}"))
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct BridgeOwner {
    versions: Vec<OwnerWrite>,
}

impl BridgeOwner {
    /// The version that this flow or group was made from.
    pub(super) fn version_of(&self, item: &Item) -> Option<&OwnerWrite> {
        self.versions.get(serial_of(item)?)
    }

    /// The changes that a step makes. Those in one list are atomic.
    pub(super) fn edits(
        &mut self,
        step: &OwnerStep,
        bridge: &Bridge,
        ports: &Ports,
    ) -> Vec<Vec<Modification>> {
        let delete = |cookie: Option<Cookie>| -> Vec<Modification> {
            let flows = bridge.values().filter_map(|item| item.flow());
            let chosen = flows.filter(|flow| cookie.is_none_or(|it| it == flow.cookie()));
            chosen
                .map(|flow| Modification::remove(Key::of(flow)))
                .collect()
        };
        let one_by_one =
            |items: Vec<Rc<Item>>| items.into_iter().map(|it| vec![Modification::Put(it)]);
        match *step {
            OwnerStep::Write(rule, start) => {
                let (needs, flows) = self.flows([rule], start, bridge, ports);
                one_by_one([needs, flows].concat()).collect()
            }
            OwnerStep::WriteAll(ref scopes, start) => {
                let rules = scopes.iter().flat_map(Scope::rules);
                let (needs, flows) = self.flows(rules, start, bridge, ports);
                one_by_one([needs, flows].concat()).collect()
            }
            OwnerStep::Replace(scope, start) => {
                let (needs, flows) = self.flows(scope.rules(), start, bridge, ports);
                let mut bundle = delete(None);
                bundle.extend(flows.into_iter().map(Modification::Put));
                one_by_one(needs).chain([bundle]).collect()
            }
            OwnerStep::Modify(rule) => {
                let old = key_of(rule, ports).and_then(|key| bridge.get(&key)?.flow());
                let new = old.and_then(|old| self.write(Template::Flow(rule, old.cookie()), ports));
                vec![new.into_iter().map(Modification::ModifyFlow).collect()]
            }
            OwnerStep::Delete(rule) => {
                vec![
                    key_of(rule, ports)
                        .into_iter()
                        .map(Modification::remove)
                        .collect(),
                ]
            }
            OwnerStep::Sweep(start) => vec![delete(Some(cookie(start)))],
            OwnerStep::DeleteAll => vec![delete(None)],
            OwnerStep::WriteGroup(id, port) => {
                let group = self.write(Template::Group(id, port), ports);
                vec![group.into_iter().map(Modification::Put).collect()]
            }
            OwnerStep::WriteMeter(id, variant) => {
                vec![vec![Modification::Put(Item::meter(id, variant))]]
            }
        }
    }

    /// What the rules need and the bridge lacks, and their flows.
    fn flows(
        &mut self,
        rules: impl IntoIterator<Item = Rule>,
        start: u8,
        bridge: &Bridge,
        ports: &Ports,
    ) -> (Vec<Rc<Item>>, Vec<Rc<Item>>) {
        let write = |rule| self.write(Template::Flow(rule, cookie(start)), ports);
        let flows: Vec<Rc<Item>> = rules.into_iter().filter_map(write).collect();
        let mut needs = Bridge::new();
        for key in flows.iter().filter_map(|flow| flow.need()) {
            let need = match key {
                _ if bridge.contains_key(&key) => None,
                Key::Group(id) => self.write(Template::Group(id, None), ports),
                Key::Meter(id) => Some(Item::meter(id, 0)),
                Key::Mapping(index) => Some(Item::mapping(index)),
                Key::Flow(..) => None,
            };
            needs.extend(need.map(|need| (key, need)));
        }
        (needs.into_values().collect(), flows)
    }

    /// Writing the same thing again gives the same bytes.
    fn write(&mut self, template: Template, numbers: &Ports) -> Option<Rc<Item>> {
        let number = |port| numbers.get(&port).copied().flatten();
        let mut ports = Vec::new();
        template.text(|port| number(port).inspect(|&number| ports.push((port, number))))?;
        ports.sort();
        ports.dedup();
        let same = |old: &OwnerWrite| old.template == template && old.ports == ports;
        let serial = self.versions.iter().position(same);
        let serial = serial.unwrap_or(self.versions.len());
        if serial == self.versions.len() {
            self.versions.push(OwnerWrite {
                template,
                serial,
                ports,
            });
        }
        self.versions[serial].render(number)
    }
}

pub(super) fn serial_of(item: &Item) -> Option<usize> {
    let text = item.to_string();
    let (_, note) = text.split_once("note:")?;
    usize::from_str_radix(&note.get(..5)?.replace('.', ""), 16).ok()
}

fn cookie(start: u8) -> Cookie {
    Cookie::new(FIRST_COOKIE + u64::from(start))
}

fn key_of(rule: Rule, ports: &Ports) -> Option<Key> {
    let template = Template::Flow(Rule(rule.0, rule.1, Action::Mark(0)), cookie(0));
    let text = template.text(|port| ports.get(&port).copied().flatten())?;
    Some(Item::parse(text).key())
}
