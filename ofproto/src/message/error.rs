//! The error message.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::macros::record;
use super::{ErrorCode, VERSION};
use crate::wire::{DecodeError, Reader};

/// The one error type that means the same in every version.
const HELLO_FAILED: u16 = 0;

record! {
    /// A refusal. It displays as its [`ErrorCode`], with the reason that a failed hello gives.
    pub struct ErrorMessage<'a> {
        /// The wire version, which is not 1.3's only when a hello failed.
        version: u8,
        /// What went wrong.
        code: ErrorCode,
        /// The start of the refused request, or text if a hello failed.
        data: &'a [u8],
    }
}

impl<'a> ErrorMessage<'a> {
    /// An error to send.
    pub fn new(code: ErrorCode, data: &'a [u8]) -> Self {
        Self {
            version: VERSION,
            code,
            data,
        }
    }

    /// The name of the code, such as `OFPBMC_BAD_PREREQ`, if it is a known one.
    pub fn name(&self) -> Option<&'static str> {
        self.code.name()
    }

    /// Gives `None` for an error that only another version can name.
    pub(super) fn decode(
        version: u8,
        reader: &mut Reader<'a>,
    ) -> Result<Option<Self>, DecodeError> {
        if version != VERSION && !reader.peek().starts_with(&HELLO_FAILED.to_be_bytes()) {
            return Ok(None);
        }
        let code = match (reader.u16()?, reader.u16()?) {
            (ErrorCode::EXPERIMENTER, code) => ErrorCode::extension(reader.u32()?, code),
            (kind, code) => ErrorCode::new(kind, code),
        };
        Ok(Some(Self {
            version,
            code,
            data: reader.rest(),
        }))
    }

    pub(super) fn encode(&self, out: &mut BytesMut) {
        out.put_u16(self.code.kind());
        out.put_u16(self.code.code());
        if let Some(experimenter) = self.code.experimenter() {
            out.put_u32(experimenter);
        }
        out.put_slice(self.data);
    }
}

impl fmt::Display for ErrorMessage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST_REASON: usize = 200;
        self.code.fmt(f)?;
        if self.code.kind() == HELLO_FAILED && !self.data.is_empty() {
            let reason = self.data.get(..LONGEST_REASON).unwrap_or(self.data);
            write!(f, ": {}", reason.escape_ascii())?;
        }
        Ok(())
    }
}
