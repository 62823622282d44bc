//! One OpenFlow connection, with no sockets and no clock.
//!
//! This layer knows which messages to send, in what order, and which replies belong to them. It
//! does not know what is desired. The `ofproto` crate encodes and decodes the messages.

mod bundle;
mod connection;
mod groups;
mod handshake;
mod hidden;
pub(crate) mod limits;
mod outbox;
mod permission;
mod read;
mod requests;
mod settings;
mod sides;
mod spelling;
mod versions;

use ofproto::{DecodeError, EncodeError};

pub(crate) use bundle::{Bundle, Milestone, OpenBundle};
pub(crate) use connection::{Connection, Interest, Monitor, Received};
pub(crate) use groups::{GroupScope, Groups};
pub(crate) use handshake::Handshake;
pub(crate) use hidden::HiddenMatches;
pub(crate) use outbox::Outbox;
pub(crate) use permission::check_permission;
pub(crate) use read::{Arrival, INTERNAL_TABLE, MAX_SINGLE_READS, Query, Read, added_at};
pub(crate) use requests::Question;
pub(crate) use settings::{ONLY_IN_1_0, SettingChange, Settings, SettingsQuery};
pub(crate) use sides::{Side, Sides};
pub(crate) use spelling::{Spelling, Spellings, Unspelled};
pub(crate) use versions::{Agreement, Versions};

/// A peer that asks for echoes and never reads them must not fill our memory.
const MAX_BACKLOG: usize = 64 << 20;

/// Why a connection has to be dropped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("the bridge does not speak OpenFlow {}; add {} to its protocols", .0.numbers(), .0.names())]
    Version(Versions),
    #[error("the switch has not answered for {0} s")]
    Silent(u64),
    #[error(
        "the switch garbled its stream, as it does when a program writes a flow too large for \
         this version of OpenFlow; such a flow cannot be read or restored"
    )]
    Framing,
    #[error("the switch broke the protocol: {0}")]
    Protocol(String),
    #[error("the switch's {0} pass the limit of {1}")]
    Limit(&'static str, String),
    #[error("the switch sent a malformed message: {0}")]
    Decode(#[from] DecodeError),
    #[error("a message could not be encoded: {0}")]
    Encode(#[from] EncodeError),
}
