//! The NXM and OXM headers that name a field on the wire.

use bytes::BufMut;

use super::{Field, ROWS};
use crate::wire::{NICIRA, ONF};

const EXPERIMENTER_CLASS: u16 = 0xffff;
const HAS_MASK: u32 = 0x100;

/// The prefix of a wire name decides its class and experimenter. The first that fits wins.
const CLASSES: [(&str, u16, u32); 8] = [
    ("NXM_OF_", 0x0000, 0),
    ("NXM_NX_", 0x0001, 0),
    ("OXM_OF_PKT_REG", 0x8001, 0),
    ("OXM_OF_", 0x8000, 0),
    ("ERICOXM_OF_", 0x1000, 0),
    ("ONFOXM_ET_", EXPERIMENTER_CLASS, ONF),
    ("NXOXM_ET_", EXPERIMENTER_CLASS, NICIRA),
    ("NXOXM_NSH_", EXPERIMENTER_CLASS, 0x005a_d650),
];

/// One wire name of a field.
pub(super) struct FieldCode {
    pub(super) name: &'static str,
    /// The index of its class in `CLASSES`.
    class: usize,
    number: u8,
}

impl FieldCode {
    /// Finds the class by the prefix of `name`. This runs at compile time, so an unknown prefix
    /// stops the build.
    pub(super) const fn new(name: &'static str, number: u8) -> Self {
        let (mut class, mut at) = (0, 0);
        while at < CLASSES[class].0.len() {
            if CLASSES[class].0.as_bytes()[at] == name.as_bytes()[at] {
                at += 1;
            } else {
                class += 1;
                at = 0;
            }
        }
        Self {
            name,
            class,
            number,
        }
    }

    pub(super) const fn header(&self, value_len: usize) -> Header {
        let (_, class, experimenter) = CLASSES[self.class];
        let word = (class as u32) << 16 | (self.number as u32) << 9;
        Header { word, experimenter }.with_value_len(value_len, false)
    }
}

/// Fields by class and number, so that walking a dump hashes nothing.
static BY_CODE: [[Option<Field>; 128]; CLASSES.len()] = {
    let mut fields = [[None; 128]; CLASSES.len()];
    let mut index = 0;
    while index < ROWS.len() {
        let (written, read) = (ROWS[index].codes, ROWS[index].read_codes);
        let mut at = 0;
        while at < written.len() + read.len() {
            let code = match at.checked_sub(written.len()) {
                Some(at) => &read[at],
                None => &written[at],
            };
            fields[code.class][code.number as usize] = Some(Field(index as u8));
            at += 1;
        }
        index += 1;
    }
    fields
};

/// By row, as every field that is parsed or built needs its header.
pub(super) static OXM_HEADERS: [Option<Header>; 256] = {
    let (mut headers, mut index) = ([None; 256], 0);
    while index < ROWS.len() {
        if let Some(code) = ROWS[index].codes.last() {
            headers[index] = Some(code.header(ROWS[index].bytes as usize));
        }
        index += 1;
    }
    headers
};

/// A field's header: 4 bytes, or 8 with an experimenter's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    word: u32,
    experimenter: u32,
}

impl Header {
    /// Reads the header at the start of `bytes`; `None` if it is cut short or its length is absurd.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let (word, rest) = bytes.split_first_chunk()?;
        let mut header = Self {
            word: u32::from_be_bytes(*word),
            experimenter: 0,
        };
        if header.class() == EXPERIMENTER_CLASS {
            header.experimenter = u32::from_be_bytes(*rest.first_chunk()?);
        }
        (header.entry_len() >= header.size()).then_some(header)
    }

    pub(crate) fn put(self, out: &mut impl BufMut) {
        out.put_u32(self.word);
        if self.class() == EXPERIMENTER_CLASS {
            out.put_u32(self.experimenter);
        }
    }

    /// Only the first [`Self::size`] of them count.
    pub(crate) fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.word) << 32 | u64::from(self.experimenter)).to_be_bytes()
    }

    const fn class(self) -> u16 {
        (self.word >> 16) as u16
    }

    /// The length of the header itself.
    pub(crate) const fn size(self) -> usize {
        match self.class() {
            EXPERIMENTER_CLASS => 8,
            _ => 4,
        }
    }

    /// The length of the header, the value and the mask together.
    pub(crate) fn entry_len(self) -> usize {
        4 + (self.word & 0xff) as usize
    }

    /// The length of the value, and so of the mask if there is one.
    pub(crate) fn value_len(self) -> usize {
        (self.entry_len() - self.size()) >> usize::from(self.is_masked())
    }

    pub(crate) fn is_masked(self) -> bool {
        self.word & HAS_MASK != 0
    }

    /// The same field with a value of `len` bytes (at most 124), and a mask or none.
    pub(crate) const fn with_value_len(self, len: usize, masked: bool) -> Self {
        let length = self.size() - 4 + (len << masked as usize);
        let word = self.word & !0x1ff | if masked { HAS_MASK } else { 0 } | length as u32;
        Self { word, ..self }
    }

    /// The field, if the table has it and the length suits it.
    pub(crate) fn field(self) -> Option<Field> {
        let key = (self.class(), self.experimenter);
        let class = CLASSES.iter().position(|&(_, c, e)| (c, e) == key)?;
        let field = BY_CODE[class][(self.word >> 9 & 0x7f) as usize]?;
        let len = self.value_len();
        let fits = len == field.bytes() || (field.is_variable_length() && len < field.bytes());
        (fits && self == self.with_value_len(len, self.is_masked())).then_some(field)
    }
}
