use smallvec::SmallVec;

use crate::wire::{DecodeError, Reader};

/// A borrowed list of instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InstructionsView<'a>(&'a [u8]);

impl<'a> InstructionsView<'a> {
    /// Checks and takes the rest of the reader.
    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, DecodeError> {
        let bytes = reader.peek();
        while !reader.is_empty() {
            let at = *reader;
            if reader.record(2)?.len() % 8 != 0 {
                return Err(at.error("bad length"));
            }
        }
        Ok(Self(bytes))
    }

    /// Views bytes that this crate encoded or has already checked.
    pub(crate) fn trusted(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The wire form.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// An owned list of instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Instructions(SmallVec<[u8; 64]>);

impl Instructions {
    /// Borrows the list.
    pub fn view(&self) -> InstructionsView<'_> {
        InstructionsView(&self.0)
    }
}
