//! Actions and instructions: what a flow does with a packet.
//!
//! Every action of ovs-actions(7) has a type here. Builders take
//! these types, and [`ActionsView`] gives them out without allocating. Older spellings such as
//! `mod_dl_src` exist only in text, and become what the switch makes of them.
//!
//! ```
//! use ofproto::action::{Action, Conntrack, Nat, SetField};
//! use ofproto::{Actions, field::CT_MARK};
//!
//! let on_commit = [Nat::source().into(), SetField::new(CT_MARK, 1).into()];
//! let track = Action::from(Conntrack::new().with_commit(true).with_actions(&on_commit));
//! assert_eq!(track.to_string(), "ct(commit,nat(src),exec(set_field:0x1->ct_mark))");
//!
//! let parsed: Actions = "ct(commit,nat(src),exec(set_field:1->ct_mark))".parse()?;
//! assert_eq!(parsed.view().iter().next(), Some(track));
//! # Ok::<(), ofproto::ParseError>(())
//! ```

#[macro_use]
mod macros;

mod bucket_actions;
mod builder;
mod coding;
mod context;
mod ct_builder;
mod effect;
mod instruction_list;
mod instructions;
mod learn_builder;
mod list;
mod openflow10;
mod parser;
mod registry;
mod spelling;
mod syntax;
mod translate;
mod value;
mod view;

// The families. Each action's wire form, text form and checks are together in one of these.
mod conntrack;
mod control;
mod controller;
mod copy;
mod encap;
mod headers;
mod learn;
mod learn_spec;
mod legacy;
mod meter;
mod nat;
mod observe;
mod output;
mod selection;
mod set_field;
mod transport;
mod unknown;

pub(crate) use bucket_actions::BucketActions;
pub(crate) use builder::InstructionsBuilder;
pub use ct_builder::Ct;
pub use instruction_list::{Instructions, InstructionsView};
pub use instructions::Instruction;
pub(crate) use instructions::LAST_METER;
pub use learn_builder::LearnBuilder;
pub use list::List;
pub(crate) use openflow10::{Fit, check_actions_1_0, instructions_of_1_0};
pub(crate) use parser::{parse_bucket_actions, parse_instructions};
pub use registry::Action;
pub(crate) use translate::Joins;
pub use value::Value;
pub use view::{Actions, ActionsView};
pub use {
    conntrack::*, control::*, controller::*, copy::*, encap::*, headers::*, learn::*,
    learn_spec::*, meter::*, nat::*, observe::*, output::*, selection::*, set_field::*,
    transport::*, unknown::*,
};

/// How deep lists of actions may lie within each other, counting the outermost. `ovs-ofctl` has
/// the same limit.
const MAX_NESTING: usize = 100;

/// What every family of actions needs.
mod prelude {
    pub(super) use std::fmt::{self, Formatter};

    pub(super) use bytes::BufMut;

    pub(super) use super::coding::{Decoded, Decoder, Encoder, Form, Opaque};
    pub(super) use super::context::{Checked, Context, Role, ensure};
    pub(super) use super::list::{Element, List};
    pub(super) use super::parser::{Parsed, Parser, Syntax};
    pub(super) use super::registry::{Action, Kind};
    pub(super) use super::syntax::{self, Options};
    pub(super) use crate::field::{Field, Prerequisite, Subfield};
    pub(super) use crate::lex::{self, Pair, ParseError};
    pub(super) use crate::port::{PortNames, parse_port};
    pub(super) use crate::{BuildError, Port, PortNo};
}
