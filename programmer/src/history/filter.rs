//! Narrows a history to some of its flows.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashSet;
use ofproto::{Flow, MatchField, ParseError, PortNo};

use crate::model::{CookieRange, Element};
use crate::store::KnownPort;

/// Which changes to show. A change has to meet every condition that is set.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    table: Option<u8>,
    priority: Option<u16>,
    cookies: Option<CookieRange>,
    port: Option<Arc<str>>,
    /// Only its match counts.
    pattern: Option<Flow>,
}

impl Filter {
    /// The flows in this table.
    pub fn table(self, table: Option<u8>) -> Self {
        let table = table.or(self.table);
        Self { table, ..self }
    }

    /// The flows with these cookies.
    pub fn cookies(self, cookies: Option<CookieRange>) -> Self {
        let cookies = cookies.or(self.cookies);
        Self { cookies, ..self }
    }

    /// What uses the port with this name or number.
    pub fn port(self, port: Option<&str>) -> Self {
        let port = port.map(Arc::from);
        Self { port, ..self }
    }

    /// The flows whose match is at least as specific, as for `ovs-ofctl dump-flows`. The text may
    /// have a table, a priority and a cookie, and may be a whole flow.
    pub fn matching(text: &str) -> Result<Self, ParseError> {
        let (head, _) = text.split_once("actions=").unwrap_or((text, ""));
        let mut flow: Flow = format!("{head} actions=drop").parse()?;
        let _ = flow.link(|_| None);
        let has = |key: &str| head.split([',', ' ']).any(|it| it.starts_with(key));
        let view = flow.view();
        Ok(Self {
            table: has("table=").then(|| view.table()),
            priority: has("priority=").then(|| view.priority()),
            cookies: has("cookie=").then(|| view.cookie().into()),
            port: None,
            pattern: Some(flow),
        })
    }

    /// Whether it lets everything through.
    pub fn is_empty(&self) -> bool {
        self.port.is_none() && !self.is_for_flows()
    }

    fn is_for_flows(&self) -> bool {
        self.table.is_some() || self.cookies.is_some() || self.pattern.is_some()
    }

    /// A history may have a port's name where the user has its number, or the reverse.
    pub(super) fn with_ports(&self, known: &[(Arc<str>, KnownPort)]) -> Matcher<'_> {
        let pairs = known.iter().map(|it| &it.1);
        let pairs = pairs.filter_map(|it| Some((it.name.clone(), PortNo::new(it.number?))));
        let pairs = BTreeSet::from_iter(pairs);
        let (mut names, mut numbers) = (HashSet::new(), HashSet::new());
        if let Some(port) = &self.port {
            names.insert(port.clone());
            numbers.extend(port.parse().map(PortNo::new));
            let given = numbers.clone();
            for (name, number) in pairs
                .iter()
                .filter(|it| it.0 == *port || given.contains(&it.1))
            {
                names.insert(name.clone());
                numbers.insert(*number);
            }
        }
        let mut patterns = Vec::from_iter(self.pattern.clone());
        for (pattern, (name, number)) in self.pattern.iter().cycle().zip(&pairs) {
            let mut respelled = pattern.clone();
            if pattern.port_names().any(|it| it == name) {
                let _ = respelled.link(|_| Some(*number));
            } else if pattern.view().ports().any(|it| it == *number) {
                respelled.name_ports(|_| Some(name.clone()));
                let _ = respelled.link(|_| None);
            } else {
                continue;
            }
            patterns.push(respelled);
        }
        Matcher {
            filter: self,
            names,
            numbers,
            patterns,
        }
    }
}

/// A filter, with every spelling of its ports.
pub(super) struct Matcher<'a> {
    filter: &'a Filter,
    names: HashSet<Arc<str>>,
    numbers: HashSet<PortNo>,
    patterns: Vec<Flow>,
}

impl Matcher<'_> {
    /// A modification stays whole if either of its sides fits.
    pub(super) fn narrow(&self, gone: &mut Vec<Element>, new: &mut Vec<Element>) {
        if self.filter.is_empty() {
            return;
        }
        let fitting = gone.iter().chain(new.iter()).filter(|it| self.fits(it));
        let keys: HashSet<_> = fitting.map(Element::key).collect();
        gone.retain(|it| keys.contains(&it.key()));
        new.retain(|it| keys.contains(&it.key()));
    }

    fn fits(&self, element: &Element) -> bool {
        match element {
            Element::Flow(flow) => self.fits_flow(flow),
            _ if self.filter.is_for_flows() => false,
            Element::Tunnel(tunnel) => self.names.contains(&tunnel.name),
            Element::Resource(resource) => (resource.as_group())
                .is_some_and(|group| self.has_port(group.port_names(), group.ports())),
        }
    }

    fn fits_flow(&self, flow: &Flow) -> bool {
        let (filter, view) = (self.filter, flow.view());
        let covers = |pattern: &Flow| {
            let mut fields = pattern.view().matching().iter();
            fields.all(|wanted| view.matching().iter().any(|it| is_within(it, wanted)))
        };
        filter.table.is_none_or(|it| it == view.table())
            && filter.priority.is_none_or(|it| it == view.priority())
            && filter.cookies.is_none_or(|it| it.contains(view.cookie()))
            && (filter.port.is_none() || self.has_port(flow.port_names(), view.ports()))
            && (self.patterns.is_empty() || self.patterns.iter().any(covers))
    }

    fn has_port<'a>(
        &self,
        mut names: impl Iterator<Item = &'a Arc<str>>,
        mut numbers: impl Iterator<Item = PortNo>,
    ) -> bool {
        names.any(|it| self.names.contains(it)) || numbers.any(|it| self.numbers.contains(&it))
    }
}

/// Whether `found` fixes every bit that `wanted` does, and to the same value.
fn is_within(found: MatchField<'_>, wanted: MatchField<'_>) -> bool {
    let mask = |field: &MatchField<'_>, at: usize| {
        (field.mask()).map_or(u8::MAX, |mask| mask.get(at).copied().unwrap_or_default())
    };
    let agrees = |(at, (ours, theirs)): (usize, (&u8, &u8))| {
        let bits = mask(&wanted, at);
        mask(&found, at) & bits == bits && (ours ^ theirs) & bits == 0
    };
    found.field() == wanted.field()
        && found.value().len() == wanted.value().len()
        && (found.value().iter().zip(wanted.value()).enumerate()).all(agrees)
}
