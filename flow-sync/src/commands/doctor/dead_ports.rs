//! Finds the port numbers that flows and groups use, and that no port has.

use std::collections::{BTreeMap, BTreeSet};

use flow_programmer::ProblemKind;
use ofproto::action::{Action, Instruction};
use ofproto::field::{IN_PORT, IN_PORT_OXM, Subfield};
use ofproto::message::GroupType;
use ofproto::{FlowView, Group, Port, PortNo, Version};

use super::Case;
use super::contents::{Contents, has_timeout, needs_1_0};
use crate::output::{Finding, counted};

/// The most numbers that get a finding of their own. One more finding counts the rest.
const MOST_NUMBERS: usize = 1000;
const EXAMPLE_CHARS: usize = 200;

/// What uses one number, and how.
#[derive(Default)]
struct Users {
    flows: usize,
    groups: usize,
    example: String,
    is_matched: bool,
    is_output: bool,
    /// The buckets that can only drop, by their group's id and their own.
    buckets: Vec<(u32, u32)>,
    /// Whether there is a use that no command can take out.
    has_other_use: bool,
}

/// The ports that some actions name, with repeats.
#[derive(Default)]
struct Named {
    outputs: Vec<PortNo>,
    /// The numbers that they give a packet as its input port.
    inputs: Vec<PortNo>,
    /// Whether they work out an input port, which may then be any number.
    computes_input: bool,
    computes_output: bool,
    /// Whether they send the packet on in another way than to a port by its number.
    forwards_otherwise: bool,
}

pub(super) fn check(case: &Case<'_>, contents: &Contents) -> Vec<Finding> {
    let is_dead =
        |it: &PortNo| it.to_u16().is_some() && !it.is_reserved() && !contents.ports.contains(it);
    let in_groups = || contents.groups.iter().flat_map(Group::ports);
    if !(contents
        .flows()
        .flat_map(|it| it.ports())
        .chain(in_groups()))
    .any(|it| is_dead(&it))
    {
        return Vec::new();
    }
    let (made_up, computes_input) = made_up_inputs(contents);
    // A port that has only been renumbered should get its number back, and not lose its flows.
    let statuses = case.daemons.iter().filter_map(|it| it.status.as_ref().ok());
    let is_renumbered =
        (statuses.flat_map(|it| &it.problems)).any(|it| it.kind == ProblemKind::StalePort.as_str());
    let mut users: BTreeMap<PortNo, Users> = BTreeMap::new();
    for flow in contents.flows() {
        let dead = BTreeSet::from_iter(flow.ports().filter(is_dead));
        // What was learned from a port goes by itself soon after the port.
        if dead.is_empty() || has_timeout(flow) && contents.is_learned(flow) {
            continue;
        }
        let outputs = Named::in_flow(flow).outputs;
        for port in dead {
            if !made_up.contains(&port) || outputs.contains(&port) {
                let users = users.entry(port).or_default();
                users.add_flow(flow, port, &outputs, made_up.contains(&port));
                users.has_other_use |= is_renumbered || computes_input && users.is_matched;
            }
        }
    }
    for group in &contents.groups {
        let inputs = Named::in_group(group).inputs;
        for port in BTreeSet::from_iter(group.ports().filter(is_dead)) {
            if count(group.ports(), port) > count(inputs.iter().copied(), port) {
                users.entry(port).or_default().add_group(case, group, port);
            }
        }
    }
    let shown = users.iter().take(MOST_NUMBERS);
    let mut findings = Vec::from_iter(shown.map(|(&port, it)| it.finding(case, port)));
    if users.len() > MOST_NUMBERS {
        let rest = counted(users.len() - MOST_NUMBERS, "more number");
        let message = format!("flows use {rest} that no port has; a dump names all other ports");
        findings.push(case.finding("dead_port", message, case.command("flow-sync dump")));
    }
    findings
}

/// A pipeline may give packets an input port that does not exist, to match on it or to send them
/// back where they came from. Also returns whether it works out any such number.
fn made_up_inputs(contents: &Contents) -> (BTreeSet<PortNo>, bool) {
    let in_flows = contents.flows().map(Named::in_flow);
    let all = in_flows.chain(contents.groups.iter().map(Named::in_group));
    let (mut inputs, mut computes_input) = (BTreeSet::new(), false);
    for named in all {
        inputs.extend(named.inputs);
        computes_input |= named.computes_input;
    }
    (inputs, computes_input)
}

/// Whether any flow or group may send to a port that it does not name.
pub(super) fn has_unnamed_outputs(contents: &Contents) -> bool {
    let in_flows = contents.flows().map(Named::in_flow);
    let mut all = in_flows.chain(contents.groups.iter().map(Named::in_group));
    let broad = [PortNo::NORMAL, PortNo::FLOOD, PortNo::ALL];
    all.any(|it| it.computes_output || it.outputs.iter().any(|port| broad.contains(port)))
}

fn count(ports: impl Iterator<Item = PortNo>, port: PortNo) -> usize {
    ports.filter(|&it| it == port).count()
}

impl Users {
    fn add_flow(&mut self, flow: FlowView<'_>, port: PortNo, outputs: &[PortNo], is_made_up: bool) {
        self.flows += 1;
        if self.example.is_empty() {
            self.example = flow.to_string();
        }
        let fields = flow.matching();
        if !is_made_up && fields.value(IN_PORT_OXM).or(fields.value(IN_PORT)) == Some(port.into()) {
            self.is_matched = true;
            return;
        }
        let outputs = count(outputs.iter().copied(), port);
        self.is_output |= outputs > 0;
        self.has_other_use |= !is_made_up && count(flow.ports(), port) > outputs || needs_1_0(flow);
    }

    fn add_group(&mut self, case: &Case<'_>, group: &Group, port: PortNo) {
        self.groups += 1;
        if self.example.is_empty() {
            self.example = group.to_string();
        }
        let view = group.view();
        let has_ids = case.bridge.version() == Some(Version::V1_5);
        let may_remove = has_ids && view.kind() != GroupType::Indirect;
        let mut understood = 0;
        for (bucket, place) in view.buckets().iter().zip(0..) {
            let mut named = Named::default();
            named.add(bucket.actions());
            let outputs = count(named.outputs.iter().copied(), port);
            let is_watched = bucket.watch_port() == port;
            let only_drops =
                outputs > 0 && outputs == named.outputs.len() && !named.forwards_otherwise;
            if may_remove && (is_watched || only_drops) {
                self.buckets
                    .push((group.id(), bucket.id().unwrap_or(place)));
                understood += usize::from(is_watched);
            } else {
                self.is_output |= outputs > 0;
            }
            understood += outputs + count(named.inputs.into_iter(), port);
        }
        self.has_other_use |= count(group.ports(), port) > understood;
    }

    fn finding(&self, case: &Case<'_>, port: PortNo) -> Finding {
        let users = match (self.flows, self.groups) {
            (flows, 0) => counted(flows, "flow"),
            (0, groups) => counted(groups, "group"),
            (flows, groups) => format!(
                "{} and {}",
                counted(flows, "flow"),
                counted(groups, "group")
            ),
        };
        let mut example = String::from_iter(self.example.chars().take(EXAMPLE_CHARS));
        if example.len() < self.example.len() {
            example += "...";
        }
        let has_files = (case.daemons.iter()).any(|it| it.role.has_files() && !it.role.observes());
        let advice = match (self.has_other_use, has_files) {
            (true, _) => "give a port that number, or edit the lines that the command shows",
            (_, true) => "give a port that number, or take it out here and in any of run's files",
            _ => "give a port that number, or take it out",
        };
        let message = format!(
            "no port has the number {port}, which is used by {users}, as in `{example}`; {advice}"
        );
        case.finding("dead_port", message, self.fix(case, port))
    }

    /// It leaves a flow its other outputs, and never lets its packets fall through to another.
    fn fix(&self, case: &Case<'_>, port: PortNo) -> String {
        let dump = case.command("flow-sync dump");
        if self.has_other_use {
            return format!("{dump} | grep -w {port}");
        }
        let version = case.bridge.version().unwrap_or(Version::V1_3);
        let ofctl = |verb: &str| case.command(&format!("ovs-ofctl -O {version} {verb}"));
        let mut steps = Vec::new();
        if self.is_matched {
            steps.push(format!("{} in_port={port}", ofctl("del-flows")));
        }
        for (group, bucket) in &self.buckets {
            let remove = ofctl("remove-buckets");
            steps.push(format!(
                "{remove} group_id={group},command_bucket_id={bucket}"
            ));
        }
        if self.is_output {
            let apply = case.command("flow-sync apply");
            steps.push(format!(
                r"{dump} | sed -n 's/\boutput:{port}\b//gp' | {apply} -"
            ));
        }
        steps.join(" && ")
    }
}

impl Named {
    fn in_flow(flow: FlowView<'_>) -> Self {
        let mut named = Self::default();
        for instruction in flow.instructions().iter() {
            if let Instruction::ApplyActions(it) | Instruction::WriteActions(it) = instruction {
                named.add(it);
            }
        }
        named
    }

    fn in_group(group: &Group) -> Self {
        let mut named = Self::default();
        (group.view().buckets().iter()).for_each(|it| named.add(it.actions()));
        named
    }

    fn add<'a>(&mut self, actions: impl IntoIterator<Item = Action<'a>>) {
        let number = |port: Option<Port>| match port {
            Some(Port::Number(number)) => Some(number),
            _ => None,
        };
        let is_input = |it: Subfield| [*IN_PORT, *IN_PORT_OXM].contains(&it.field());
        for action in actions {
            self.forwards_otherwise |= !matches!(
                action,
                Action::Output(_)
                    | Action::SetField(_)
                    | Action::Load(_)
                    | Action::Move(_)
                    | Action::PushVlan(_)
                    | Action::PopVlan(_)
                    | Action::DecTtl(_)
            );
            match action {
                Action::Output(it) => self.outputs.extend(number(Some(it.port()))),
                Action::Resubmit(it) => self.inputs.extend(number(it.port())),
                Action::SetField(it) if it.field() == IN_PORT => {
                    let value = <[u8; 2]>::try_from(&**it.value()).map(u16::from_be_bytes);
                    self.inputs.extend(value.map(PortNo::from_u16));
                }
                Action::Move(it) => self.computes_input |= is_input(it.target()),
                Action::Pop(it) => self.computes_input |= is_input(it.subfield()),
                Action::OutputField(_) => self.computes_output = true,
                Action::Load(it) if is_input(it.target()) => {
                    self.inputs
                        .extend(u16::try_from(it.value()).map(PortNo::from_u16));
                }
                Action::Fork(it) => self.add(it.actions()),
                _ => {}
            }
        }
    }
}
