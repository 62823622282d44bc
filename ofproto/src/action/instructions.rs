//! Instructions, the steps of a flow, and the order that they must keep.

use bytes::BytesMut;

use super::context::Scope;
use super::meter::check_meter_id;
use super::prelude::*;
use super::{ActionsView, InstructionsView};
use crate::field::write_hex;
use crate::lex::HexBytes;
use crate::wire::{DecodeError, Reader};

pub(crate) const LAST_METER: u32 = 0xffff_0000;

/// One step of a flow. The switch takes them in the order of these variants, each at most once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Instruction<'a> {
    /// Passes the packet through this meter.
    Meter(u32),
    /// Runs these actions now.
    ApplyActions(ActionsView<'a>),
    /// Empties the action set.
    ClearActions,
    /// Adds these to the action set, which runs when the packet leaves the last table.
    WriteActions(ActionsView<'a>),
    /// Writes some bits of the `metadata` field.
    WriteMetadata {
        /// Their new value.
        value: u64,
        /// Which bits.
        mask: u64,
    },
    /// Goes on to this table, which must be a later one.
    GotoTable(u8),
    /// An instruction that this crate does not know, with its header. Its text form is
    /// `raw_instruction(HEX)`, which `ovs-ofctl` does not read.
    Unknown(&'a [u8]),
}

/// The types of instruction, in the order in which the switch runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Meter,
    Apply,
    Clear,
    Write,
    Metadata,
    Goto,
    Unknown,
}

/// Each stage's word and form, at the index of the stage.
const STAGES: [(Stage, &str, Option<Form>); 7] = [
    (Stage::Meter, "meter", Some(Form::standard(6, 8))),
    (
        Stage::Apply,
        "apply_actions",
        Some(Form::standard(4, 8).then_actions()),
    ),
    (Stage::Clear, "clear_actions", Some(Form::standard(5, 8))),
    (
        Stage::Write,
        "write_actions",
        Some(Form::standard(3, 8).then_actions()),
    ),
    (
        Stage::Metadata,
        "write_metadata",
        Some(Form::standard(2, 24)),
    ),
    (Stage::Goto, "goto_table", Some(Form::standard(1, 8))),
    (Stage::Unknown, "raw_instruction", None),
];

impl Stage {
    #[inline]
    pub(super) fn of(record: &[u8]) -> Self {
        let is_its = |form: Form| record.starts_with(&[0, form.code() as u8]);
        let row = STAGES.iter().find(|(.., form)| form.is_some_and(is_its));
        row.map_or(Self::Unknown, |&(stage, ..)| stage)
    }

    fn word(self) -> &'static str {
        STAGES[self as usize].1
    }

    pub(super) fn form(self) -> Option<Form> {
        STAGES[self as usize].2
    }
}

/// Every word that begins an instruction.
pub(super) fn keywords() -> impl Iterator<Item = &'static str> {
    STAGES.iter().map(|&(_, word, _)| word)
}

impl<'a> Instruction<'a> {
    /// Where `goto_table` holds the table's number.
    pub(super) const TABLE_AT: usize = 4;

    /// Reads a checked record.
    pub(super) fn decode(mut record: Reader<'a>) -> Result<Self, DecodeError> {
        let bytes = record.peek();
        record.skip(4)?;
        let word = record.u32()?;
        Ok(match Stage::of(bytes) {
            Stage::Meter => Self::Meter(word),
            Stage::Apply => Self::ApplyActions(ActionsView::trusted(record.rest())),
            Stage::Clear => Self::ClearActions,
            Stage::Write => Self::WriteActions(ActionsView::trusted(record.rest())),
            Stage::Metadata => Self::WriteMetadata {
                value: record.u64()?,
                mask: record.u64()?,
            },
            Stage::Goto => Self::GotoTable(word.to_be_bytes()[0]),
            Stage::Unknown => Self::Unknown(bytes),
        })
    }

    pub(super) fn stage(&self) -> Stage {
        match self {
            Self::Meter(_) => Stage::Meter,
            Self::ApplyActions(_) => Stage::Apply,
            Self::ClearActions => Stage::Clear,
            Self::WriteActions(_) => Stage::Write,
            Self::WriteMetadata { .. } => Stage::Metadata,
            Self::GotoTable(_) => Stage::Goto,
            Self::Unknown(_) => Stage::Unknown,
        }
    }

    pub(super) fn actions(&self) -> Option<ActionsView<'a>> {
        match self {
            Self::ApplyActions(actions) | Self::WriteActions(actions) => Some(*actions),
            _ => None,
        }
    }

    /// Writes it as it is.
    pub(super) fn put(&self, out: &mut BytesMut) {
        let (word, tail) = match *self {
            Self::Unknown(bytes) => return out.put_slice(bytes),
            Self::Meter(id) => (id, &[][..]),
            Self::ClearActions => (0, &[][..]),
            Self::GotoTable(table) => (u32::from(table) << 24, &[][..]),
            Self::ApplyActions(actions) | Self::WriteActions(actions) => (0, actions.as_bytes()),
            Self::WriteMetadata { value, mask } => (
                0,
                &(u128::from(value) << 64 | u128::from(mask)).to_be_bytes()[..],
            ),
        };
        let code = self.stage().form().map_or(0, Form::code);
        out.put_u64((code as u64) << 48 | (8 + tail.len() as u64) << 32 | u64::from(word));
        out.put_slice(tail);
    }

    /// Checks it, and the actions inside it, for a flow in `table`.
    pub(super) fn check(&self, context: &mut Context, table: Option<u8>) -> Checked {
        match *self {
            Self::ApplyActions(actions) => {
                return actions.iter().try_for_each(|a| context.admit_whole(&a));
            }
            Self::WriteActions(actions) => {
                let mut inner = context.inner(Scope::ActionSet);
                actions.iter().try_for_each(|a| inner.admit_whole(&a))?;
            }
            Self::Meter(id) => check_meter_id(id)?,
            Self::GotoTable(next) => {
                if let Some(table) = table {
                    ensure!(
                        next > table,
                        "`goto_table` must go to a table after this one, which is {table}",
                        "`resubmit(,{next})` can go to any table"
                    );
                }
            }
            _ => {}
        }
        context.admit_role(Role::Immediate)
    }

    pub(super) fn print(&self, items: &mut Options<'_, '_>, names: &dyn PortNames) -> fmt::Result {
        let word = self.stage().word();
        match *self {
            Self::Meter(id) => write!(items.item()?, "{word}:{id}"),
            Self::ApplyActions(actions) => items.actions(actions.iter(), names),
            Self::ClearActions => items.flag(word, true),
            Self::WriteActions(actions) if actions.is_empty() => Ok(()),
            Self::WriteActions(actions) => {
                let mut inner = Options::after(items.item()?, "write_actions(")?;
                inner.actions(actions.iter(), names)?;
                inner.close()
            }
            Self::WriteMetadata { value, mask } => {
                let f = items.item()?;
                write!(f, "{word}:")?;
                write_hex(f, &value.to_be_bytes())?;
                if mask != u64::MAX {
                    f.write_str("/")?;
                    write_hex(f, &mask.to_be_bytes())?;
                }
                Ok(())
            }
            Self::GotoTable(table) => {
                write!(
                    items.item()?,
                    "{word}:{}",
                    crate::table::display(table, names)
                )
            }
            Self::Unknown(bytes) => write!(items.item()?, "{word}({})", HexBytes(bytes, "")),
        }
    }
}

/// Keeps instructions in order as they are written, and wraps actions in the one that holds them.
#[derive(Clone, Debug, Default)]
pub(super) struct Sequence {
    last: Option<Stage>,
    /// Where the instruction that is taking actions begins.
    open: Option<usize>,
}

impl Sequence {
    /// Whether nothing has been written, so that a meter is still an instruction.
    pub(super) fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// Makes `out` ready for an action to apply.
    #[inline]
    pub(super) fn apply(&mut self, out: &mut Encoder<'_>) -> Checked {
        match self.last {
            Some(Stage::Apply) => Ok(()),
            _ => self.begin(Instruction::ApplyActions(ActionsView::default()), out),
        }
    }

    /// Writes an instruction. If it holds actions, those that are written next go into it.
    pub(super) fn begin(&mut self, next: Instruction<'_>, out: &mut Encoder<'_>) -> Checked {
        let stage = next.stage();
        if let Some(last) = self.last
            && stage != Stage::Unknown
        {
            let [this, that] = [stage, last].map(|stage| match stage {
                Stage::Apply => "actions",
                _ => stage.word(),
            });
            ensure!(
                stage != last,
                "a flow can have only one {this}",
                "remove one"
            );
            ensure!(
                stage > last,
                "{this} must come before {that}",
                "the order is meter, actions, clear_actions, write_actions, write_metadata, \
                 goto_table"
            );
        }
        self.finish(out)?;
        self.last = Some(stage);
        self.open = next.actions().map(|_| out.len());
        next.put(out);
        out.check_size()
    }

    /// Ends the instruction that is taking actions. The switch leaves out one that has none.
    pub(super) fn finish(&mut self, out: &mut Encoder<'_>) -> Checked {
        match self.open.take() {
            Some(start) if out.len() > start + 8 => return out.end(start),
            Some(start) => out.truncate(start),
            None => {}
        }
        Ok(())
    }
}

/// Reads one item of a flow's `actions=`: an instruction, or an action to apply.
pub(super) fn parse_item(
    parser: &mut Parser<'_>,
    item: &Pair<'_>,
    sequence: &mut Sequence,
    table: Option<u8>,
) -> Parsed {
    let refuse = |why: BuildError| why.at(item.text);
    let row = STAGES
        .iter()
        .find(|(_, word, _)| word.eq_ignore_ascii_case(item.key));
    let row = row.filter(|row| row.0 != Stage::Meter || sequence.is_empty());
    let Some(&(stage, word, _)) = row else {
        sequence.apply(&mut parser.out).map_err(refuse)?;
        return parser.action(item);
    };
    syntax::no_target(item)?;
    let raw;
    let instruction = match stage {
        Stage::Meter => Instruction::Meter(syntax::number(item)?),
        Stage::Apply => {
            return Err(
                ParseError::at(item.key, "`apply_actions` is not written out")
                    .with_help("list its actions directly"),
            );
        }
        Stage::Clear => syntax::flag(item).map(|_| Instruction::ClearActions)?,
        Stage::Write => Instruction::WriteActions(ActionsView::default()),
        Stage::Metadata => {
            let (value, mask) = item.value.split_once('/').unwrap_or((item.value, "-1"));
            let (value, mask) = (lex::number(value, word)?, lex::number(mask, word)?);
            Instruction::WriteMetadata { value, mask }
        }
        Stage::Goto => {
            // An instruction that is still taking actions may yet be left out, and move this one.
            sequence.finish(&mut parser.out).map_err(refuse)?;
            Instruction::GotoTable(parser.table(item.value, Instruction::TABLE_AT)?)
        }
        Stage::Unknown => {
            raw = syntax::hex_bytes(item.value)?;
            let view = InstructionsView::decode(&mut Reader::new(&raw)).unwrap_or_default();
            match view.iter().next() {
                Some(Instruction::Unknown(bytes)) if bytes == raw => Instruction::Unknown(bytes),
                _ => {
                    return Err(lex::expected(
                        item.value,
                        "the bytes of one unknown instruction",
                    ));
                }
            }
        }
    };
    sequence
        .begin(instruction, &mut parser.out)
        .map_err(refuse)?;
    instruction
        .check(&mut parser.context, table)
        .map_err(refuse)?;
    if stage == Stage::Write {
        let context = parser.context.inner(Scope::ActionSet);
        parser.within(context, |parser| parser.actions(item.value))?;
    }
    Ok(())
}
