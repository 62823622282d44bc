//! The numbers by which each version knows a message. The catalogs list OpenFlow 1.3's.

use bytes::{BufMut, BytesMut};

use super::kind::{EXPERIMENTER, MULTIPART_REPLY, MULTIPART_REQUEST};
use super::layout::Code::{self, Extension, Standard};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, NICIRA, ONF, Reader};

pub(super) const BUNDLE_ADD: Code = Extension(ONF, 2301);
pub(super) const REQUEST_FORWARD: Code = Extension(ONF, 2350);
pub(super) const MONITOR: Code = Extension(ONF, 1870);
/// OpenFlow 1.4 gives the number of 1.3's reply to one with properties. 1.3 never sends this code.
pub(super) const ASYNC_PROPERTIES: Code = Standard(0x100 + 27);

/// How one kind of code differs between versions. Each pair has 1.3's code first.
pub(super) struct Numbering {
    from_1_4: &'static [(Code, Code)],
    /// All that is spoken of OpenFlow 1.0, beside Nicira's extensions.
    in_1_0: &'static [(Code, Code)],
}

pub(super) const MESSAGES: Numbering = Numbering {
    from_1_4: &[
        (ASYNC_PROPERTIES, Standard(27)),
        (Extension(NICIRA, 27), Standard(28)),
        (Extension(ONF, 1911), Standard(30)),
        (REQUEST_FORWARD, Standard(32)),
        (Extension(ONF, 2300), Standard(33)),
        (BUNDLE_ADD, Standard(34)),
    ],
    in_1_0: &[
        (Standard(2), Standard(2)),
        (Standard(3), Standard(3)),
        (Standard(5), Standard(5)),
        (Standard(7), Standard(7)),
        (Standard(8), Standard(8)),
        (Standard(9), Standard(9)),
        (Standard(12), Standard(12)),
        (Standard(16), Standard(15)),
        (Standard(MULTIPART_REQUEST as u16), Standard(16)),
        (Standard(MULTIPART_REPLY as u16), Standard(17)),
        (Standard(20), Standard(18)),
        (Standard(21), Standard(19)),
        (Extension(ONF, 1870), Extension(NICIRA, 21)),
        (Extension(ONF, 1871), Extension(NICIRA, 22)),
        (Extension(ONF, 1872), Extension(NICIRA, 23)),
    ],
};

pub(super) const PARTS: Numbering = Numbering {
    from_1_4: &[(MONITOR, Standard(16))],
    in_1_0: &[
        (Standard(0), Standard(0)),
        (Standard(3), Standard(3)),
        (Standard(13), Standard(13)),
    ],
};

impl Numbering {
    fn pairs(&self, dialect: Dialect) -> &'static [(Code, Code)] {
        match dialect {
            Dialect::V1_0 => self.in_1_0,
            Dialect::Stored | Dialect::V1_3 => &[],
            _ => self.from_1_4,
        }
    }

    /// The catalog's code for one on the wire, unless that is a message which the crate lacks.
    #[inline]
    pub(super) fn listed(&self, wire: Code, dialect: Dialect) -> Option<Code> {
        let pairs = self.pairs(dialect);
        if let Some(&(listed, _)) = pairs.iter().find(|pair| pair.1 == wire) {
            return Some(listed);
        }
        let is_replaced = pairs.iter().any(|pair| pair.0 == wire);
        match (dialect, wire) {
            (Dialect::V1_0, Extension(NICIRA, _)) => Some(wire),
            (Dialect::V1_0, _) => None,
            _ => (!is_replaced).then_some(wire),
        }
    }

    #[inline]
    pub(super) fn on_wire(&self, listed: Code, dialect: Dialect) -> Result<Code, EncodeError> {
        let pairs = self.pairs(dialect);
        match (pairs.iter().find(|pair| pair.0 == listed), dialect, listed) {
            (Some(&(_, wire)), ..) => Ok(wire),
            (None, Dialect::V1_0, Extension(NICIRA, _)) => Ok(listed),
            (None, Dialect::V1_0, _) | (None, _, ASYNC_PROPERTIES) => Err(no_such_message(dialect)),
            _ => Ok(listed),
        }
    }
}

pub(super) fn no_such_message(dialect: Dialect) -> EncodeError {
    EncodeError::lacking(dialect, "this message")
}

/// Reads what identifies a message, of which the header has given `kind`.
#[inline]
pub(super) fn read_message_code(kind: u8, body: &mut Reader<'_>) -> Result<Code, DecodeError> {
    Code::read(kind.into(), EXPERIMENTER.into(), body)
}

const EXPERIMENTER_PART: u16 = 0xffff;
const MORE: u16 = 1;

/// Reads what identifies a part, and whether another follows. OpenFlow 1.0 has its padding after
/// an extension's code, and none otherwise.
pub(super) fn read_part_header(reader: &mut Reader<'_>) -> Result<(Code, bool), DecodeError> {
    let (kind, flags) = (reader.u16()?, reader.u16()?);
    let is_1_0 = reader.dialect() == Dialect::V1_0;
    reader.skip(if is_1_0 { 0 } else { 4 })?;
    let code = Code::read(kind, EXPERIMENTER_PART, reader)?;
    if is_1_0 && matches!(code, Extension(NICIRA, _)) {
        reader.skip(4)?;
    }
    Ok((code, flags & MORE != 0))
}

pub(super) fn put_part_header(code: Code, more: bool, dialect: Dialect, out: &mut BytesMut) {
    out.put_u16(code.kind(EXPERIMENTER_PART));
    out.put_u16(if more { MORE } else { 0 });
    if dialect != Dialect::V1_0 {
        out.put_u32(0);
    }
    code.put_extension(out);
    if dialect == Dialect::V1_0 && matches!(code, Extension(NICIRA, _)) {
        out.put_u32(0);
    }
}
