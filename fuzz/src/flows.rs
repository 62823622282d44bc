//! Flows to start from, and flows on the wire.

use bytes::BytesMut;
use ofproto::field::Field;
use ofproto::message::{Frame, Message};
use ofproto::{Flow, PortNo, Version};
use testkit::cases::{actions, fields};

use crate::samples;

/// The lines of the samples, and of the tests of every field and action. Some are wrong on purpose.
pub fn lines() -> Vec<String> {
    let spellings = fields::SPELLINGS.split_whitespace().map(String::from);
    let matches = Field::all().flat_map(fields::matches_for).chain(spellings);
    let refused = actions::REFUSED.iter().map(|case| case.0.to_owned());
    let sampled = samples(".flows").concat();
    matches
        .map(|matching| format!("{matching},actions=drop"))
        .chain(actions::accepted_lines())
        .chain(actions::LEGACY.iter().map(|&line| line.to_owned()))
        .chain(refused)
        .chain(sampled.lines().map(String::from))
        .collect()
}

/// The flows among [`lines`], with numbers for their ports.
pub fn linked() -> impl Iterator<Item = Flow> {
    lines().into_iter().filter_map(|line| {
        let mut flow: Flow = line.parse().ok()?;
        let _ = flow.link(|_| Some(PortNo::new(7)));
        Some(flow)
    })
}

/// The bytes of a message that is known to fit.
pub fn encoded(message: &Message<'_>) -> Vec<u8> {
    let mut out = BytesMut::new();
    message.encode(7, &mut out).unwrap();
    out.into()
}

/// The bytes of a message, if `version` can carry it.
pub fn encoded_as(message: &Message<'_>, version: Version) -> Option<Vec<u8>> {
    let mut out = BytesMut::new();
    let outcome = message.encode_as(version, 7, &mut out);
    assert_eq!(outcome.is_err(), out.is_empty());
    outcome.ok().map(|()| out.into())
}

/// `bytes` as one message, whatever length its header states.
pub fn framed(bytes: &[u8]) -> Option<Frame> {
    let mut buffer = BytesMut::from(bytes);
    let length = u16::try_from(bytes.len()).ok()?.to_be_bytes();
    buffer.get_mut(2..4)?.copy_from_slice(&length);
    Frame::split(&mut buffer).ok()?
}
