//! Bytes for the disk, which need not all be in memory at once.

use std::io::{self, Write};

pub(super) trait Body {
    fn size(&self) -> usize;

    /// Writes the same bytes each time.
    fn write_to(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl Body for Vec<u8> {
    fn size(&self) -> usize {
        self.len()
    }

    fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self)
    }
}
