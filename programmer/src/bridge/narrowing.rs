//! What an older version of OpenFlow leaves out of our own flows and groups, and the warning for it.
//!
//! They work without these parts. Anything else that the version cannot carry is refused, and so
//! is any part of what a guard restores.

use ofproto::Version;
use ofproto::message::{FlowMod, GroupType, Message};

use super::Context;
use super::plan::{Op, Plan};
use crate::model::{Place, Resource, Warning};

/// Takes out of the plan's groups what cannot be sent.
pub(super) fn strip_groups(plan: &mut Plan, cx: &Context<'_>) {
    if cx.config.policy.yields() || cx.connection.version() >= Version::V1_5 {
        return;
    }
    for op in &mut plan.ops {
        if let Op::Edit(edit) = op
            && let Some(Resource::Group(group)) = &mut edit.after
        {
            group.strip_for_1_3();
        }
    }
}

pub(super) fn strips_importance(cx: &Context<'_>) -> bool {
    !cx.config.policy.yields() && cx.connection.version() == Version::V1_3
}

pub(super) fn without_importance(message: Message<'_>) -> Message<'_> {
    match message {
        Message::FlowMod(it) if it.flow().importance() != 0 => {
            let stripped = FlowMod::new(it.command(), it.flow().with_importance(0));
            Message::FlowMod(stripped.with_cookie_mask(it.cookie_mask()))
        }
        other => other,
    }
}

/// What a copy of the bridge may lack, as this connection does not show it.
pub(super) fn unseen(cx: &Context<'_>) -> Option<String> {
    let mut groups = cx
        .ledger
        .actual()
        .resources()
        .values()
        .filter_map(Resource::as_group);
    let may_lack = cx.connection.hides_group_properties()
        && groups.any(|it| it.view().kind() == GroupType::Select);
    may_lack.then(|| {
        let minor = cx.connection.version().wire() - 1;
        format!("OpenFlow 1.{minor} does not show a group's selection_method or bucket ids, so any are left out; allow OpenFlow15 on the bridge")
    })
}

/// Warns of each kind of loss, whenever the flows or groups that suffer it are others than before.
pub(super) fn warn(cx: &mut Context<'_>) {
    let (desired, version) = (cx.ledger.desired(), cx.connection.version());
    let minor = version.wire() - 1;
    let mut warnings: Vec<Warning> = Vec::new();
    let mut add = |places: Vec<Place>, what: &str, effect: &str, fix: Version| {
        let others = match places.len() {
            0 | 1 => String::new(),
            count => format!(" (and {} more like it)", count - 1),
        };
        let text = format!(
            "OpenFlow 1.{minor} cannot carry {what}, so {effect}{others}; allow {fix} on the bridge"
        );
        warnings.extend(
            places
                .into_iter()
                .min()
                .map(|place| Warning::NotCarried { place, text }),
        );
    };
    if strips_importance(cx) {
        add(
            desired.important_flows().collect(),
            "importance",
            "this flow has none",
            Version::V1_4,
        );
    }
    if !cx.config.policy.yields() && version < Version::V1_5 {
        let keys = desired.extras().groups().beyond_1_3();
        let groups = keys.filter_map(|key| desired.resources_at(key).next());
        let effect = "this group uses the switch's default hash and ids";
        add(
            groups.map(|it| it.1).collect(),
            "selection_method or bucket ids",
            effect,
            Version::V1_5,
        );
    }
    if cx.config.policy.yields()
        && let Some(text) = unseen(cx)
    {
        let (scope, line) = (cx.config.label.as_str().into(), None);
        warnings.push(Warning::NotCarried {
            place: Place { scope, line },
            text,
        });
    }
    cx.reporter.set_not_carried(warnings);
}
