//! What is installed, as lines of text in named sections.
//!
//! | Section | Each line |
//! |---|---|
//! | `scope NAME`, `drops`, `replacements`, `loose` | `flow`, `group`, `meter` or `tlv` and ovs-ofctl's syntax; `tunnel`, `port` or `bridge` and JSON; or `cookie` and a number |
//! | `ports`, `tables` | A number and a name |

use std::fmt::Display;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use ofproto::{Cookie, Flow, PortNo};
use serde::Serialize;

use super::revision::{Lines, Revision, Sections};
use crate::model::{
    Bindings, BridgeSpec, Contents, Installation, Installed, PortSpec, Resource, StoredTunnel,
    is_part, whole_of,
};
use crate::store::snapshot::Problem;

pub(super) const SCOPE: &str = "scope ";
const DROPS: &str = "drops";
const REPLACEMENTS: &str = "replacements";
const LOOSE: &str = "loose";
pub(super) const PORTS: &str = "ports";
const TABLES: &str = "tables";

/// A scope with fewer flows is printed anew for each change.
const MANY_FLOWS: usize = 100;

/// What the lines of the parts and the larger scopes were printed from, so that a change prints only what
/// differs.
#[derive(Default)]
pub(super) struct Printed(HashMap<Arc<str>, Contents>);

/// Changes `sections`, and returns the difference.
pub(super) fn write(
    installation: Installation,
    sections: &mut Sections,
    printed: &mut Printed,
) -> Revision {
    let mut revision = Revision::default();
    let mut loose = lines_of(&installation.sending);
    if installation.keeps_loose || installation.settled.is_none() {
        loose.append(&mut sections.get(LOOSE));
    }
    if let Some(installed) = installation.settled {
        loose.append(&mut lines_of(&installed.loose));
        write_settled(
            installed,
            installation.is_whole,
            sections,
            printed,
            &mut revision,
        );
    }
    sections.replace(LOOSE, loose, &mut revision);
    revision
}

fn write_settled(
    installed: Installed,
    is_whole: bool,
    sections: &mut Sections,
    printed: &mut Printed,
    revision: &mut Revision,
) {
    if is_whole {
        let kept: HashSet<&str> = installed.scopes.keys().map(|it| whole_of(it)).collect();
        let is_gone =
            |name: &&String| (name.strip_prefix(SCOPE)).is_some_and(|it| !kept.contains(it));
        for name in Vec::from_iter(sections.iter().map(|it| it.0).filter(is_gone).cloned()) {
            sections.replace(&name, Lines::new(), revision);
        }
        printed.0.clear();
    }
    let scopes = Vec::from_iter(installed.scopes);
    for changed in scopes.chunk_by(|a, b| whole_of(&a.0) == whole_of(&b.0)) {
        write_scope(changed, is_whole, sections, printed, revision);
    }
    let mut replace = |name: &str, lines| sections.replace(name, lines, revision);
    replace(DROPS, lines_of(&installed.kept.drops.into()));
    replace(REPLACEMENTS, lines_of(&installed.kept.replacements.into()));
    if let Some(Bindings { ports, tables }) = installed.bindings {
        replace(
            PORTS,
            ports
                .iter()
                .map(|(name, it)| line(it.get(), name))
                .collect(),
        );
        replace(
            TABLES,
            tables.iter().map(|(name, it)| line(it, name)).collect(),
        );
    }
}

/// `changed` has a scope, or some of its parts, or the scope and then all of its parts.
fn write_scope(
    changed: &[(Arc<str>, Contents)],
    is_whole: bool,
    sections: &mut Sections,
    printed: &mut Printed,
    revision: &mut Revision,
) {
    let first = &changed[0].0;
    let is_edit = match is_part(first) {
        true => !is_whole,
        false => changed.len() == 1 && printed.0.contains_key(first),
    };
    let (mut gone, mut new) = (Vec::new(), Vec::new());
    for (scope, contents) in changed {
        match printed.0.remove(scope).filter(|_| is_edit) {
            Some(earlier) => add_difference(&earlier, contents, &mut gone, &mut new),
            None => new.extend(with_extras(in_force(contents), contents)),
        }
        if contents.flows.len() >= MANY_FLOWS || is_part(scope) && !contents.is_empty() {
            printed.0.insert(scope.clone(), contents.clone());
        }
    }
    let (name, new) = (format!("{SCOPE}{}", whole_of(first)), Lines::from_iter(new));
    match is_edit {
        true => sections.edit(&name, gone, new, revision),
        false => sections.replace(&name, new, revision),
    }
}

pub(super) fn read(sections: &Sections) -> Result<Installed, Problem> {
    let (mut installed, mut bindings) = (Installed::default(), Bindings::default());
    for (name, lines) in sections.iter() {
        let numbered = lines.iter().filter_map(|it| it.split_once(' '));
        match &**name {
            DROPS => installed.kept.drops = contents_of(lines)?.flows.into_vec(),
            REPLACEMENTS => installed.kept.replacements = contents_of(lines)?.flows.into_vec(),
            LOOSE => installed.loose = contents_of(lines)?,
            PORTS => bindings.ports.extend(
                numbered
                    .filter_map(|(it, name)| Some((name.into(), PortNo::new(it.parse().ok()?)))),
            ),
            TABLES => (bindings.tables)
                .extend(numbered.filter_map(|(it, name)| Some((name.into(), it.parse().ok()?)))),
            name => {
                if let Some(scope) = name.strip_prefix(SCOPE) {
                    installed.scopes.insert(scope.into(), contents_of(lines)?);
                }
            }
        }
    }
    installed.bindings = Some(bindings);
    Ok(installed)
}

fn line(first: impl Display, rest: impl Display) -> Arc<str> {
    format!("{first} {rest}").into()
}

fn json_line(kind: &str, value: &impl Serialize) -> Option<Arc<str>> {
    Some(line(kind, serde_json::to_string(value).ok()?))
}

fn lines_of(contents: &Contents) -> Lines {
    with_extras(in_force(contents), contents).collect()
}

/// Lists the lines that have to go, and those that have to come after that.
fn add_difference(
    earlier: &Contents,
    later: &Contents,
    gone: &mut Vec<Arc<str>>,
    new: &mut Vec<Arc<str>>,
) {
    let mut left: HashSet<&Flow> = HashSet::with_capacity(earlier.flows.len());
    left.extend(in_force(earlier));
    new.extend(with_extras(
        in_force(later).filter(|it| !left.remove(it)),
        later,
    ));
    gone.extend(with_extras(left.into_iter(), earlier));
}

/// In a parsed text, a later line replaces an earlier one, and a set keeps no order.
fn in_force(contents: &Contents) -> impl Iterator<Item = &Flow> {
    let mut seen = HashSet::with_capacity(contents.flows.len());
    contents.flows.iter().rev().filter(move |flow| {
        let view = flow.view();
        flow.line().is_none() || seen.insert((view.table_key(), view.priority(), view.matching()))
    })
}

/// The lines for `flows`, and for all else that `contents` has.
fn with_extras<'a>(
    flows: impl Iterator<Item = &'a Flow>,
    contents: &Contents,
) -> impl Iterator<Item = Arc<str>> {
    let flows = flows.map(|it| line("flow", it));
    let resources = contents.resources().iter().map(|resource| match resource {
        Resource::Group(it) => line("group", it),
        Resource::Meter(it) => line("meter", it),
        Resource::TlvMapping(it) => line("tlv", it),
    });
    let tunnels = contents.tunnels().iter().map(StoredTunnel::new);
    let rows = (tunnels.filter_map(|it| json_line("tunnel", &it)))
        .chain(
            contents
                .ports()
                .iter()
                .filter_map(|it| json_line("port", &it.0)),
        )
        .chain(contents.bridge().and_then(|it| json_line("bridge", &it.0)));
    let cookie = contents.owned_cookie().map(|it| line("cookie", it.get()));
    flows.chain(resources).chain(rows).chain(cookie)
}

fn contents_of(lines: &Lines) -> Result<Contents, Problem> {
    let mut contents = Contents::default();
    for line in lines {
        add_line(line, &mut contents)
            .ok_or_else(|| Problem::damaged(format_args!("it has the line {line:.200?}")))?;
    }
    Ok(contents)
}

pub(crate) fn add_line(line: &str, contents: &mut Contents) -> Option<()> {
    let mut add = |resource| contents.extras_mut().resources.push(resource);
    match line.split_once(' ')? {
        ("group", text) => add(Resource::Group(text.parse().ok()?)),
        ("meter", text) => add(Resource::Meter(text.parse().ok()?)),
        ("tlv", text) => add(Resource::TlvMapping(text.parse().ok()?)),
        ("flow", text) => contents.flows.push(text.parse().ok()?),
        ("tunnel", json) => {
            let stored: StoredTunnel = serde_json::from_str(json).ok()?;
            contents.extras_mut().tunnels.push(stored.into_tunnel()?);
        }
        ("port", json) => {
            let port = PortSpec(serde_json::from_str(json).ok()?);
            contents.extras_mut().ports.push(port);
        }
        ("bridge", json) => {
            contents.extras_mut().bridge = Some(BridgeSpec(serde_json::from_str(json).ok()?));
        }
        ("cookie", number) => {
            contents.extras_mut().owned_cookie = Some(Cookie::new(number.parse().ok()?))
        }
        _ => return None,
    }
    Some(())
}
