//! The start of a connection: both ends say hello, and the switch gives its datapath id.

use ofproto::message::{Hello, Message};

use super::{Agreement, Fault, Outbox, Versions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handshake {
    AwaitingHello(Versions),
    AwaitingFeatures(Agreement),
    Done(Agreement, u64),
}

impl Handshake {
    pub(crate) fn start(versions: Versions, outbox: &mut Outbox) -> Result<Self, Fault> {
        outbox.set_version(
            versions
                .with_bundles()
                .last()
                .ok_or(Fault::Version(versions))?,
        );
        outbox.send(Message::Hello(Hello::offering(versions.with_bundles())))?;
        Ok(Self::AwaitingHello(versions))
    }

    /// For a socket on which hellos have been exchanged, when a second one would be an error.
    pub(crate) fn after_hello(agreement: Agreement, outbox: &mut Outbox) -> Result<Self, Fault> {
        outbox.set_version(agreement.version);
        outbox.send(Message::FeaturesRequest)?;
        Ok(Self::AwaitingFeatures(agreement))
    }

    /// Returns whether the message was part of the handshake. Other messages can come in between,
    /// as a switch sends packet-ins to its controller from the hello on.
    pub(crate) fn handle(
        &mut self,
        message: &Message<'_>,
        outbox: &mut Outbox,
    ) -> Result<bool, Fault> {
        *self = match (*self, message) {
            (Self::AwaitingHello(ours), Message::Hello(theirs)) => {
                Self::after_hello(Agreement::reach(ours, theirs)?, outbox)?
            }
            (Self::AwaitingHello(_), _) => {
                return Err(Fault::Protocol("it did not start with a hello".into()));
            }
            (Self::AwaitingFeatures(agreement), Message::FeaturesReply(features)) => {
                Self::Done(agreement, features.datapath_id())
            }
            (Self::AwaitingFeatures(_), Message::Error(error)) => {
                let reason = format!("it refused the handshake: {error}");
                return Err(Fault::Protocol(reason));
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// It is known once the switch has said hello.
    pub(crate) fn agreement(self) -> Option<Agreement> {
        match self {
            Self::AwaitingHello(_) => None,
            Self::AwaitingFeatures(agreement) | Self::Done(agreement, _) => Some(agreement),
        }
    }

    pub(crate) fn datapath_id(self) -> Option<u64> {
        match self {
            Self::Done(_, datapath_id) => Some(datapath_id),
            _ => None,
        }
    }
}
