//! The flows and groups of the files, and the form in which they go to the private switch.
//!
//! A trace prints a flow's cookie, so there each flow's cookie is its place in the list, from 1.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use anyhow::Result;
use flow_programmer::{Contents, Held, Overridden, Subject};
use ofproto::{Cookie, Flow, Group, PortNo};

use crate::input::Input;

/// A flow or a group, and where it is written.
pub struct Source<'a, T> {
    pub file: &'a str,
    /// The flows of an overlay have no lines.
    pub line: Option<u32>,
    pub item: &'a T,
}

/// It prints as its place.
impl<T> fmt::Display for Source<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

pub struct Pipeline<'a> {
    inputs: &'a [Input],
    flows: Vec<Source<'a, Flow>>,
    groups: BTreeMap<u32, Source<'a, Group>>,
    overridden: Vec<Overridden>,
}

impl<'a> Pipeline<'a> {
    /// Refuses what `check` refuses.
    pub fn new(inputs: &'a [Input]) -> Result<Self> {
        let scopes = inputs.iter().map(|it| (&*it.name, it.contents.clone()));
        let overridden = flow_programmer::check(scopes)?;
        let without_effect: HashSet<(&str, Option<u32>)> = (overridden.iter())
            .map(|it| (it.earlier().scope(), it.earlier().line()))
            .collect();
        let (mut flows, mut groups) = (Vec::new(), BTreeMap::new());
        for input in inputs {
            let file = input.name.as_str();
            for item in input.contents.flows() {
                let line = item.line();
                if !without_effect.contains(&(file, line)) {
                    flows.push(Source { file, line, item });
                }
            }
            for item in input.contents.groups() {
                let line = item.line();
                groups.insert(item.id(), Source { file, line, item });
            }
        }
        Ok(Self {
            inputs,
            flows,
            groups,
            overridden,
        })
    }

    pub fn overridden(&self) -> &[Overridden] {
        &self.overridden
    }

    pub fn flows(&self) -> impl Iterator<Item = &'a Flow> {
        self.flows.iter().map(|it| it.item)
    }

    pub fn groups(&self) -> impl Iterator<Item = &'a Group> {
        self.groups.values().map(|it| it.item)
    }

    /// The flow that has this cookie on the private switch.
    pub fn flow(&self, cookie: u64) -> Option<&Source<'a, Flow>> {
        self.flows
            .get(usize::try_from(cookie).ok()?.checked_sub(1)?)
    }

    pub fn group(&self, id: u32) -> Option<&Source<'a, Group>> {
        self.groups.get(&id)
    }

    /// Each file's name and contents, with numbers in place of names, and with no tunnels or ports.
    pub fn scopes(
        &self,
        port: impl Fn(&str) -> Option<PortNo>,
        table: impl Fn(&str) -> Option<u8>,
    ) -> Vec<(&'a str, Contents)> {
        let mut flows: HashMap<&str, Vec<Flow>> = HashMap::new();
        // Flows with one key are equal, or merge as conjunctions do, only if they share a cookie.
        let mut cookies: HashMap<(u8, u16, Vec<u8>), u64> = HashMap::new();
        for (place, source) in (1..).zip(&self.flows) {
            let mut flow = source.item.clone();
            flow.link_tables(&table);
            let _ = flow.link(&port);
            let view = flow.view();
            let matching = view.matching().as_bytes().to_vec();
            let cookie = cookies.entry((view.table(), view.priority(), matching));
            flow.set_cookie(Cookie::new(*cookie.or_insert(place)));
            flows.entry(source.file).or_default().push(flow.bare_copy());
        }
        let bare_group = |group: &Group| {
            let mut group = group.clone();
            group.link_tables(&table);
            let _ = group.link(&port);
            group.view().to_group()
        };
        let scope = |Input { name, contents, .. }: &'a Input| {
            let bare = Contents::from(flows.remove(name.as_str()).unwrap_or_default())
                .with_groups(contents.groups().map(bare_group))
                .with_meters(contents.meters().cloned())
                .with_tlv_mappings(contents.tlv_mappings().cloned());
            (name.as_str(), bare)
        };
        self.inputs.iter().map(scope).collect()
    }

    /// Says why the switch does not have something from the [`scopes`](Self::scopes), by file and line.
    pub fn explain(&self, held: &Held) -> String {
        let place = match held.subject() {
            Subject::Flow => (held.text().parse::<Flow>().ok())
                .and_then(|it| self.flow(it.view().cookie().get()))
                .map(Source::to_string),
            Subject::Group => (held.text().parse::<Group>().ok())
                .and_then(|it| self.group(it.id()))
                .map(Source::to_string),
            _ => None,
        };
        place.map_or_else(
            || held.to_string(),
            |place| format!("{place}: {}", held.reason()),
        )
    }
}
