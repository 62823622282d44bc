//! The places in encoded bytes where port numbers go.

use std::sync::Arc;

use super::PortNo;

/// How a port number is held at a [`PortPlace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PortUse {
    /// The 32 bits of a plain output action, which can be left out while the port is absent.
    Output,
    /// Any other 32-bit use.
    Wide,
    /// Any 16-bit use.
    Narrow,
    /// No port, but the 8 bits of a named table. [`Notes`] takes it out of the list.
    Table,
    /// No port, but a `load` that continues the one before. [`Notes`] takes it out of the list.
    Joined,
}

/// Where a port number lies in encoded bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PortPlace {
    /// The offset of the number's first byte.
    pub(crate) offset: usize,
    pub(crate) usage: PortUse,
}

impl PortPlace {
    /// The number at this place in the bytes that the place was made for.
    pub(crate) fn read(self, bytes: &[u8]) -> PortNo {
        let at = &bytes[self.offset..];
        match self.usage {
            PortUse::Narrow => PortNo::from_u16(u16::from_be_bytes([at[0], at[1]])),
            _ => PortNo::new(u32::from_be_bytes([at[0], at[1], at[2], at[3]])),
        }
    }

    /// Overwrites the number. In 16 bits a placeholder becomes [`PortNo::ANY`].
    pub(crate) fn write(self, bytes: &mut [u8], port: PortNo) {
        let at = &mut bytes[self.offset..];
        match self.usage {
            PortUse::Narrow => {
                at[..2].copy_from_slice(&port.to_u16().unwrap_or(u16::MAX).to_be_bytes());
            }
            _ => at[..4].copy_from_slice(&port.get().to_be_bytes()),
        }
    }
}

/// A place whose number comes from a port's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NamedPort {
    pub(crate) place: PortPlace,
    pub(crate) name: Arc<str>,
}

/// What an encoder has noted beside named ports, by offset.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub(crate) tables: Vec<(usize, Arc<str>)>,
    pub(crate) joined: Vec<usize>,
}

impl Notes {
    /// Leaves only ports in `noted`.
    pub(crate) fn take_from(noted: &mut Vec<NamedPort>) -> Self {
        let mut notes = Self::default();
        noted.retain(|NamedPort { place, name }| {
            match place.usage {
                PortUse::Table => notes.tables.push((place.offset, name.clone())),
                PortUse::Joined => notes.joined.push(place.offset),
                _ => return true,
            }
            false
        });
        notes
    }
}
