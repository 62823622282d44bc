//! The error message.

use std::fmt;

use bytes::{BufMut, BytesMut};

use super::macros::record;
use super::{ErrorCode, VERSION};
use crate::version::Dialect;
use crate::wire::{DecodeError, EncodeError, NICIRA, Reader};

/// The one error type that means the same in every version.
const HELLO_FAILED: u16 = 0;
/// In OpenFlow 1.0, this type holds the errors that Nicira added, which have high codes.
const VENDOR_1_0: u16 = 0xb0c2;
const FIRST_VENDOR_CODE_1_0: u16 = 256;

record! {
    /// A refusal. It displays as its [`ErrorCode`], with the reason that a failed hello gives.
    pub struct ErrorMessage<'a> {
        /// The wire version in which it came.
        version: u8 = VERSION,
        /// What went wrong.
        code: ErrorCode,
        /// The start of the refused request, or text if a hello failed.
        data: &'a [u8],
    }
    /// An error to send.
    pub fn new(code: ErrorCode, data: &'a [u8]);
}

impl<'a> ErrorMessage<'a> {
    /// The name of the code, such as `OFPBMC_BAD_PREREQ`, if it is a known one.
    pub fn name(&self) -> Option<&'static str> {
        self.code.name()
    }

    /// Gives `None` for an error that only another version can name.
    pub(super) fn decode(
        version: u8,
        reader: &mut Reader<'a>,
    ) -> Result<Option<Self>, DecodeError> {
        let dialect = reader.dialect();
        if version != dialect.version().wire()
            && !reader.peek().starts_with(&HELLO_FAILED.to_be_bytes())
        {
            return Ok(None);
        }
        let code = match (reader.u16()?, reader.u16()?) {
            (ErrorCode::EXPERIMENTER, code) => ErrorCode::extension(reader.u32()?, code),
            (VENDOR_1_0, 0) if dialect == Dialect::V1_0 => {
                let (_vendor, kind) = (reader.u32()?, reader.u16()?);
                ErrorCode::new(kind, reader.u16()?)
            }
            (kind, code) => ErrorCode::new(kind, code),
        };
        Ok(Some(Self {
            version,
            code: code.listed(dialect),
            data: reader.rest(),
        }))
    }

    /// The wire version in which to send it. A failed hello answers in the version that it chose.
    pub(super) fn version_in(&self, dialect: Dialect) -> Result<u8, EncodeError> {
        if dialect == Dialect::Stored || self.code.kind() == HELLO_FAILED && self.version != VERSION
        {
            return Ok(self.version);
        }
        let version = dialect.version().wire();
        let is_extension = self.code.on_wire(dialect).experimenter().is_some();
        if dialect == Dialect::V1_0 && self.version != version && is_extension {
            return Err(EncodeError::lacking(dialect, "this error"));
        }
        Ok(version)
    }

    pub(super) fn encode(&self, version: u8, out: &mut BytesMut) {
        let dialect = crate::Version::from_wire(version).map_or(Dialect::Stored, Dialect::from);
        let code = self.code.on_wire(dialect);
        // A failed hello must stay readable to a peer of any version.
        if dialect == Dialect::V1_0
            && self.code.kind() != HELLO_FAILED
            && code.code() >= FIRST_VENDOR_CODE_1_0
            && code.experimenter().is_none()
        {
            out.put_u32(u32::from(VENDOR_1_0) << 16);
            out.put_u32(NICIRA);
        }
        out.put_u16(code.kind());
        out.put_u16(code.code());
        if let Some(experimenter) = code.experimenter() {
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
