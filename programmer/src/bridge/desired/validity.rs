//! What is wrong with a scope's contents, whatever the switch holds.

use std::sync::Arc;

use bytes::BytesMut;
use ofproto::message::{BundleAdd, FlowMod, GroupMod, Message};
use ofproto::{Flow, Group, Version};

use crate::bridge::Config;
use crate::model::{Contents, Held, Ownership, Place, Resource, Subject};

/// A smaller flow fits a message in every version, and is not worth encoding to find out.
const LARGE_FLOW_BYTES: usize = 16 << 10;
const LOCAL_PORT: &str =
    "the port with the bridge's name comes with the bridge; add an internal one";
const NO_NAME: &str = "a bridge can be created only by name, not by a connection string";
const TOO_LARGE: &str = "is too large for an OpenFlow message, which holds 65,535 bytes";

pub(super) fn first_fault(scope: &Arc<str>, contents: &Contents, config: &Config) -> Option<Held> {
    let refusal = |subject: Subject, line: Option<u32>, text: String, reason: String| {
        let scope = scope.clone();
        Held::refused(subject, Place { scope, line }, text, reason)
    };
    let flows = contents
        .flows()
        .iter()
        .filter(|it| !flow_fits(it))
        .map(|it| {
            let key = it.view().with_instructions(Default::default()).to_string();
            let key = key.trim_end_matches("actions=drop").trim_end();
            let reason = format!("the flow `{key:.200}` {TOO_LARGE}; move some actions to a group");
            refusal(Subject::Flow, it.line(), key.to_owned(), reason)
        });
    let resources = contents.resources().iter().filter_map(|it| {
        let (subject, id) = it.key();
        let reason = format!(
            "{subject} {id} {}",
            resource_fault(it, config.policy.ownership())?
        );
        Some(refusal(
            subject,
            it.line(),
            format!("{subject} {id}"),
            reason,
        ))
    });
    let ports = contents.ports().iter().filter_map(|it| {
        let is_local = config.bridge_name.as_deref() == Some(it.name());
        let reason = (it.fault().or_else(|| inability(config)))
            .or_else(|| is_local.then(|| LOCAL_PORT.to_owned()))?;
        Some(refusal(Subject::Port, None, it.to_string(), reason))
    });
    let bridge = contents.bridge().and_then(|it| {
        let lacks_name = || config.bridge_name.is_none().then(|| NO_NAME.to_owned());
        let reason = it
            .fault()
            .or_else(|| inability(config))
            .or_else(lacks_name)?;
        Some(refusal(Subject::Bridge, None, it.to_string(), reason))
    });
    flows.chain(resources).chain(ports).chain(bridge).next()
}

/// Why such a programmer can desire neither ports nor a bridge.
fn inability(config: &Config) -> Option<String> {
    let ownership = config.policy.ownership();
    let lack = if !config.has_database {
        "the switch's database; do not set `no_database`"
    } else if !ownership.owns_row(ownership.cookie()) {
        "a cookie to be marked with; build the programmer with `owner`"
    } else {
        return None;
    };
    Some(format!("ports and bridges need {lack}"))
}

fn resource_fault(resource: &Resource, owner: Ownership) -> Option<String> {
    if let Some(ids) = owner.owned_ids(resource.key().0)
        && !owner.covers_resource(resource.key())
    {
        let (first, last) = ids.into_inner();
        return Some(format!(
            "is outside the owned range {first} to {last}; give it another id, or widen the range"
        ));
    }
    match resource {
        Resource::Group(group) if !group_fits(group) => Some(format!(
            "has a bucket that {TOO_LARGE}; move some actions to another group"
        )),
        Resource::Meter(_) if !fits(&resource.add_message()) => {
            Some(format!("{TOO_LARGE}; give it fewer bands"))
        }
        _ => None,
    }
}

fn flow_fits(flow: &Flow) -> bool {
    let view = flow.view();
    view.matching().as_bytes().len() + view.instructions().as_bytes().len() < LARGE_FLOW_BYTES
        || fits_bundle(&Message::FlowMod(FlowMod::add(view)))
}

/// OpenFlow 1.5 carries a large group in parts.
fn group_fits(group: &Group) -> bool {
    let add = GroupMod::add(group);
    fits_bundle(&Message::GroupMod(add)) || add.parts(Version::V1_5).is_ok()
}

fn fits_bundle(member: &Message<'_>) -> bool {
    fits(&Message::BundleAdd(BundleAdd::new(0, member)))
}

/// Whether any version can carry it. If the switch speaks another, the sync refuses it.
fn fits(message: &Message<'_>) -> bool {
    let out = &mut BytesMut::new();
    message.encode(0, out).is_ok() || message.encode_as(Version::V1_5, 0, out).is_ok()
}
