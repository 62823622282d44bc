//! Finds the constants that are port numbers, as in `load:4->reg5[]` with `output:reg5[]` elsewhere.
//!
//! Such a number cannot be corrected when its port moves, as the register may hold other things in
//! other tables. So the flows that have it are held back.

use hashbrown::HashSet;
use ofproto::action::{Action, Instruction, LearnSpec};
use ofproto::field::{Field, IN_PORT, IN_PORT_OXM, METADATA, REG0, Subfield};
use ofproto::{FlowView, Group};

#[derive(Clone, Copy)]
pub(super) enum Rule<'a> {
    Flow(FlowView<'a>),
    Group(&'a Group),
}

/// Some adjacent bits. All registers count as one long `reg0`, as `xreg0` overlays `reg0` and `reg1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Bits {
    field: Field,
    start: u16,
    len: u16,
}

impl Bits {
    fn of(bits: impl Into<Subfield>) -> Self {
        const REGISTER_BITS: u16 = 512;
        let bits: Subfield = bits.into();
        let (field, start, len) = (bits.field(), bits.offset(), bits.bits());
        let register = field.name().trim_start_matches('x').strip_prefix("reg");
        let (field, base) = match register.and_then(|index| index.parse::<u16>().ok()) {
            Some(index) => (
                REG0.field(),
                REGISTER_BITS.saturating_sub((index + 1) * field.bits()),
            ),
            None if field == IN_PORT_OXM.field() => (IN_PORT.field(), 0),
            None => (field, 0),
        };
        let start = base + start;
        Self { field, start, len }
    }

    /// Where `inner` begins within these bits, if it does.
    fn offset_of(self, inner: Self) -> Option<u16> {
        let offset = inner.start.checked_sub(self.start)?;
        (self.field == inner.field && offset < self.len).then_some(offset)
    }

    /// The bits of `other` that correspond to `inner`, when these bits are copied to or from it.
    fn map(self, inner: Self, other: Self) -> Option<Self> {
        let offset = self.offset_of(inner)?;
        Some(Self {
            field: other.field,
            start: other.start + offset,
            len: inner.len.min(self.len - offset),
        })
    }
}

/// A value that some bits are loaded with or matched on.
#[derive(Clone, Copy)]
struct Constant {
    bits: Bits,
    value: u128,
    mask: u128,
}

impl Constant {
    fn new(bits: impl Into<Subfield>, value: &[u8], mask: Option<&[u8]>) -> Self {
        let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &it| sum << 8 | u128::from(it));
        Self {
            bits: Bits::of(bits),
            value: number(value),
            mask: mask.map_or(u128::MAX, number),
        }
    }

    /// The number that it puts in `carrier`, if it covers the lowest bit of that.
    fn number_in(self, carrier: Bits) -> Option<u32> {
        let offset = self.bits.offset_of(carrier)?;
        let mask = self.mask.checked_shr(offset.into())?;
        let value = (self.value >> offset) & mask & ((1 << carrier.len.min(32)) - 1);
        (mask & 1 == 1).then_some(value as u32)
    }
}

enum Use {
    Output(Bits),
    Copy { from: Bits, to: Bits },
    Load(Constant),
    Match(Constant),
}

/// The bits that hold port numbers somewhere in a pipeline.
pub(super) struct PortRegisters {
    /// Those whose value ends up as an output port, or as the input port.
    outputs: HashSet<Bits>,
    /// Those that get the number of the input port.
    inputs: HashSet<Bits>,
}

impl PortRegisters {
    pub(super) fn find<'a>(rules: impl Iterator<Item = Rule<'a>>) -> Self {
        let in_port = Bits::of(IN_PORT);
        let (mut outputs, mut copies) = (HashSet::from([in_port]), HashSet::new());
        for rule in rules {
            visit(rule, &mut |found| match found {
                Use::Output(bits) => _ = outputs.insert(bits),
                Use::Copy { from, to } => _ = copies.insert((from, to)),
                Use::Load(_) | Use::Match(_) => {}
            });
        }
        let backwards = copies.iter().map(|&(from, to)| (to, from)).collect();
        Self {
            outputs: spread(outputs, &backwards),
            inputs: spread(HashSet::from([in_port]), &copies),
        }
    }

    /// The port numbers that the rule loads or matches.
    pub(super) fn numbers(&self, rule: Rule<'_>) -> Vec<u32> {
        let mut numbers = Vec::new();
        visit(rule, &mut |found| match found {
            Use::Load(it) => numbers.extend(self.outputs.iter().flat_map(|&at| it.number_in(at))),
            Use::Match(it) => {
                let carriers = self.outputs.iter().chain(&self.inputs);
                numbers.extend(carriers.flat_map(|&at| it.number_in(at)));
            }
            Use::Output(_) | Use::Copy { .. } => {}
        });
        numbers.sort_unstable();
        numbers
    }
}

/// Adds all the bits that `copies` lead to from `reached`.
fn spread(mut reached: HashSet<Bits>, copies: &HashSet<(Bits, Bits)>) -> HashSet<Bits> {
    let mut waiting: Vec<Bits> = reached.iter().copied().collect();
    while let Some(bits) = waiting.pop() {
        let next = copies.iter().filter_map(|&(from, to)| from.map(bits, to));
        waiting.extend(next.filter(|&it| reached.insert(it)));
    }
    reached
}

/// A constant for the input port itself is left out wherever it follows its port by name.
fn visit(rule: Rule<'_>, found: &mut dyn FnMut(Use)) {
    let flow = match rule {
        Rule::Flow(flow) => flow,
        Rule::Group(group) => {
            let buckets = group.view().buckets().iter();
            return buckets.for_each(|it| visit_actions(it.actions(), found));
        }
    };
    for entry in flow.matching().iter() {
        if let Some(field) = entry.field().filter(|&it| !is_in_port(it)) {
            found(Use::Match(Constant::new(
                field,
                entry.value(),
                entry.mask(),
            )));
        }
    }
    for instruction in flow.instructions().iter() {
        match instruction {
            Instruction::ApplyActions(actions) | Instruction::WriteActions(actions) => {
                visit_actions(actions, found);
            }
            Instruction::WriteMetadata { value, mask } => {
                let (value, mask) = (value.to_be_bytes(), mask.to_be_bytes());
                found(Use::Load(Constant::new(METADATA, &value, Some(&mask))));
            }
            _ => {}
        }
    }
}

fn visit_actions<'a>(actions: impl IntoIterator<Item = Action<'a>>, found: &mut dyn FnMut(Use)) {
    let mut stack: Vec<Subfield> = Vec::new();
    for action in actions {
        match action {
            Action::OutputField(it) => found(Use::Output(Bits::of(it.source()))),
            Action::Move(it) => found(copy(it.source(), it.target())),
            Action::Push(it) => stack.push(it.subfield()),
            Action::Pop(it) => {
                (stack.pop().into_iter()).for_each(|from| found(copy(from, it.subfield())))
            }
            Action::Load(it) => {
                found(Use::Load(Constant::new(
                    it.target(),
                    &it.value().to_be_bytes(),
                    None,
                )));
            }
            Action::SetField(it) if !is_in_port(it.field()) => {
                let mask = it.mask().map(|mask| &**mask);
                found(Use::Load(Constant::new(it.field(), it.value(), mask)));
            }
            Action::Fork(it) => visit_actions(it.actions(), found),
            Action::Conntrack(it) => visit_actions(it.actions(), found),
            Action::Learn(it) => it.specs().filter_map(learned_use).for_each(&mut *found),
            _ => {}
        }
    }
}

fn learned_use(spec: LearnSpec<'_>) -> Option<Use> {
    Some(match spec {
        LearnSpec::Output(source) => Use::Output(Bits::of(source)),
        LearnSpec::LoadField(target, source) => copy(source, target),
        LearnSpec::LoadValue(target, value) => Use::Load(Constant::new(target, &value, None)),
        LearnSpec::MatchValue(target, value) if !is_in_port(target.field()) => {
            Use::Match(Constant::new(target, &value, None))
        }
        _ => return None,
    })
}

fn copy(from: Subfield, to: Subfield) -> Use {
    let (from, to) = (Bits::of(from), Bits::of(to));
    Use::Copy { from, to }
}

fn is_in_port(field: Field) -> bool {
    field == IN_PORT.field() || field == IN_PORT_OXM.field()
}

#[cfg(test)]
mod tests {
    use ofproto::Flow;

    use super::*;

    /// The port numbers in the first flow of a pipeline.
    fn numbers(pipeline: &[&str]) -> Vec<u32> {
        let flows: Vec<Flow> = pipeline.iter().map(|it| it.parse().unwrap()).collect();
        let rules = || flows.iter().map(|it| Rule::Flow(it.view()));
        PortRegisters::find(rules()).numbers(rules().next().unwrap())
    }

    #[test]
    fn every_way_to_put_a_number_where_an_output_reads_it_is_found() {
        const OUTPUT: &str = "actions=output:reg5[0..15]";
        for pipeline in [
            &["actions=load:4->reg5[]", OUTPUT][..],
            &["actions=set_field:0x70004->reg5", OUTPUT],
            &["actions=set_field:0x900000004->xreg2", OUTPUT],
            &["actions=clone(load:4->reg5[0..7])", OUTPUT],
            &["reg5=4,actions=drop", OUTPUT],
            &[
                "actions=load:0x400->reg1[]",
                "actions=move:reg1[8..23]->reg5[0..15]",
                OUTPUT,
            ],
            &[
                "actions=load:4->reg1[]",
                "actions=push:reg1[],pop:reg5[]",
                OUTPUT,
            ],
            &["actions=write_metadata:4", "actions=output:metadata[0..15]"],
            &[
                "actions=load:4->reg1[]",
                "actions=learn(table=1,output:reg1[0..15])",
            ],
            &["actions=learn(table=1,load:4->reg5[])", OUTPUT],
            &["actions=load:4->in_port[]"],
            &[
                "reg2=4,actions=normal",
                "actions=move:in_port[]->reg2[0..15]",
            ],
        ] {
            assert_eq!(numbers(pipeline), [4], "{pipeline:?}");
        }
    }

    #[test]
    fn other_constants_are_left_alone() {
        for flow in [
            "actions=load:4->reg4[]",
            "actions=load:4->reg5[16..31]",
            "in_port=4,actions=output:4",
        ] {
            assert_eq!(
                numbers(&[flow, "actions=output:reg5[0..15]"]),
                [0; 0],
                "{flow}"
            );
        }
    }
}
