//! Finds what costs packets, or will, although the flows are as desired.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use ofproto::{FlowView, PortNo};

use super::Context;
use super::desired::Desired;
use crate::model::{Problem, ProblemKind, Resource, Resources, count_user, counted};
use crate::vswitch::Interface;

const MOST_UNDEFINED: usize = 100;

/// Call this only after a round trip to the switch. The patch ports take a pass over all ports, and
/// perhaps all flows, so they are checked anew only if it `is_thorough`.
pub(super) fn find(is_thorough: bool, cx: &mut Context<'_>) -> Vec<Problem> {
    let mut problems = Vec::from_iter(restore_wait(cx));
    if is_thorough {
        problems.extend(patch_peers(cx));
    } else {
        problems.extend(
            cx.reporter
                .problems()
                .filter(|it| it.kind() == ProblemKind::PatchPeer)
                .cloned(),
        );
    }
    if cx.source.is_none() {
        let on_switch = cx.ledger.actual().resources();
        problems.extend(undefined(cx.ledger.desired(), Some(on_switch)).take(MOST_UNDEFINED));
    }
    cx.reporter.set_problems(&problems);
    problems
}

fn restore_wait(cx: &mut Context<'_>) -> Option<Problem> {
    cx.bridge_record()?;
    let inventory = cx.numbers.inventory()?;
    if !inventory.restore_wait && !cx.controls.database_lost {
        cx.schedule.note_forwarding();
    }
    let is_held = inventory.restore_wait && !cx.schedule.is_forwarding();
    if inventory.has_hold_mark {
        let effect = if is_held {
            "holds the switch, which forwards no new traffic meanwhile"
        } else {
            "has begun a hold and not yet ended it"
        };
        let message = format!(
            "`flow-sync hitless` {effect}; unless a restart is under way, run `flow-sync hitless \
             cancel`, which also clears flow-restore-wait"
        );
        // A mark with no flag means that controllers may still be demoted.
        let is_critical = is_held || !inventory.restore_wait;
        return Some(Problem::new(ProblemKind::Hold, 1, message).critical(is_critical));
    }
    let message = "flow-restore-wait is set, so a switch that started under it forwards no new \
                   traffic; unless a restore is under way, run `ovs-vsctl remove Open_vSwitch . \
                   other_config flow-restore-wait`";
    is_held.then(|| Problem::new(ProblemKind::RestoreWait, 1, message.to_owned()))
}

fn patch_peers(cx: &Context<'_>) -> Vec<Problem> {
    let Some((inventory, bridge)) = cx.numbers.inventory().zip(cx.bridge_record()) else {
        return Vec::new();
    };
    let everywhere = inventory.bridges.iter().flat_map(|it| &it.interfaces);
    let by_name: HashMap<&str, &Interface> = everywhere.map(|it| (&*it.name, &**it)).collect();
    let patches = bridge.interfaces.iter().filter(|it| it.kind == "patch");
    let faults: BTreeMap<PortNo, String> = patches
        .filter_map(|it| Some((it.number()?, patch_fault(it, &by_name)?)))
        .collect();
    if faults.is_empty() {
        return Vec::new();
    }
    let mut users: BTreeMap<PortNo, usize> = BTreeMap::new();
    let mut count = |ports: &mut dyn Iterator<Item = PortNo>| {
        count_user(
            &mut users,
            ports.filter(|it| it.is_reserved() || faults.contains_key(it)),
        );
    };
    let (desired, on_switch) = (cx.ledger.desired(), cx.ledger.view());
    // A guard answers for all of the bridge, and desires only what it has yet to restore.
    let is_ours = |flow: &FlowView<'_>| cx.source.is_some() || on_switch.is_in_place(*flow);
    (on_switch.flows().filter(is_ours)).for_each(|flow| count(&mut flow.ports()));
    let resources = (on_switch.resources().values())
        .filter(|it| cx.source.is_some() || desired.resources_at(it.key()).next().is_some());
    (resources.filter_map(Resource::as_group)).for_each(|group| count(&mut group.ports()));

    let may_use_any = [PortNo::NORMAL, PortNo::FLOOD, PortNo::ALL]
        .iter()
        .find_map(|it| users.get(it));
    let problem = |(number, fault): (&PortNo, &String)| {
        let (count, is_named) = match users.get(number) {
            Some(&count) => (count, true),
            None => (*may_use_any?, false),
        };
        Some(Problem::new(ProblemKind::PatchPeer, count, fault.clone()).critical(is_named))
    };
    faults.iter().filter_map(problem).collect()
}

/// Two patch ports carry packets only if each names the other.
fn patch_fault(patch: &Interface, by_name: &HashMap<&str, &Interface>) -> Option<String> {
    let (name, wanted) = (&*patch.name, patch.options.get("peer")?);
    let cause = match by_name.get(&**wanted) {
        None => {
            format!("its peer {wanted:?} does not exist; add that port, or correct options:peer")
        }
        Some(peer)
            if peer.kind != "patch" || peer.options.get("peer").is_none_or(|it| it != name) =>
        {
            format!(
                "its peer {wanted:?} does not lead back; give that type=patch and options:peer={name:?}"
            )
        }
        Some(_) => format!("the switch says {:?}", patch.error.as_ref()?),
    };
    Some(format!(
        "patch port {name:?} drops all that is sent to it: {cause}"
    ))
}

/// The groups and meters that are used and not desired. `on_switch` is unknown to a check of files.
pub(super) fn undefined(
    desired: &Desired,
    on_switch: Option<&Resources>,
) -> impl Iterator<Item = Problem> {
    desired.undefined().map(move |(key, place, users)| {
        let ((subject, number), is_there) = (key, on_switch.map(|it| it.contains_key(&key)));
        let others = match users {
            1 => String::new(),
            _ => format!(" and {}", counted(users - 1, "more place")),
        };
        let effect = match is_there {
            Some(true) => "the switch has it now, but a restart loses it and all that uses it",
            Some(false) => "the switch lacks it too, and refuses all that uses it",
            None => "unless another program adds it after each restart, the switch refuses all that uses it",
        };
        let message = format!(
            "{place}{others}: {subject} {number} is used but not defined; {effect}; define it beside the flows"
        );
        Problem::new(ProblemKind::Undefined, users, message).critical(is_there == Some(false))
    })
}
