//! The UUIDs of the rows that hosts publish.
//!
//! The `hardware_vtep` schema has no column for who wrote a row, or when. So a host chooses the
//! row's UUID, which holds a hash of what the row says, the segment and the time. A row that
//! `vtep-ctl` has made or altered fails that check, and is left alone.

use std::net::IpAddr;
use std::time::{SystemTime, UNIX_EPOCH};

use ofproto::MacAddr;
use ovsdb_proto::Uuid;
use twox_hash::XxHash3_128;

/// The version of UUID whose layout is up to its maker. The server's own are of version 4.
const CUSTOM_VERSION: usize = 8;
/// In byte 6 of a UUID this says that version, and in byte 8 the standard variant.
const MARKER: u8 = 0x80;

/// Milliseconds since 1970. A UUID has room for 48 bits of it.
pub(in crate::overlay) type Stamp = u64;

pub(in crate::overlay) fn now() -> Stamp {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_millis() as Stamp
}

/// What a row says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Subject {
    Switch,
    Flood(IpAddr),
    /// The host, the MAC and its address.
    Mac(IpAddr, MacAddr, IpAddr),
}

impl Subject {
    /// The hash comes first, because the server files a row by the first four bytes of its UUID.
    pub(super) fn row_id(self, segment: u32, stamp: Stamp) -> Uuid {
        let [_, high, middle, low] = segment.to_be_bytes();
        let mut id = [0; 16];
        id[5..10].copy_from_slice(&[high, MARKER, middle, MARKER, low]);
        id[10..].copy_from_slice(&stamp.to_be_bytes()[2..]);
        let text = match self {
            Self::Switch => String::new(),
            Self::Flood(host) => host.to_string(),
            Self::Mac(host, mac, address) => format!("{host} {mac} {address}"),
        };
        let hash = XxHash3_128::oneshot(&[&id[5..], text.as_bytes()].concat());
        id[..5].copy_from_slice(&hash.to_be_bytes()[..5]);
        Uuid::from_bytes(id)
    }

    /// When a host published the row with this UUID, if one did and it still says the same.
    pub(super) fn stamp_in(self, id: Uuid) -> Option<Stamp> {
        let bytes = id.as_bytes();
        let stamp = id.as_u128() as Stamp & ((1 << 48) - 1);
        let segment = u32::from_be_bytes([0, bytes[5], bytes[7], bytes[9]]);
        (id.get_version_num() == CUSTOM_VERSION && self.row_id(segment, stamp) == id)
            .then_some(stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Hosts of different releases share a database, so this layout must never change.
    #[test]
    fn a_uuid_shows_its_time_only_beside_the_same_contents() {
        let [host, other, address] =
            ["192.0.2.1", "192.0.2.2", "10.0.0.5"].map(|it| it.parse().unwrap());
        let mac = "fa:16:3e:01:02:03".parse().unwrap();
        let subjects = [
            Subject::Switch,
            Subject::Flood(host),
            Subject::Mac(host, mac, address),
        ];
        let ids = subjects.map(|it| it.row_id(0xab_cdef, 1_800_000_000_000));
        assert_eq!(
            ids.map(|it| it.to_string()),
            [
                "6f9e392f-36ab-80cd-80ef-01a3185c5000",
                "5a508f81-2bab-80cd-80ef-01a3185c5000",
                "58c2a75a-d8ab-80cd-80ef-01a3185c5000"
            ]
        );
        for (subject, id) in subjects.into_iter().zip(ids) {
            assert_eq!(subject.stamp_in(id), Some(1_800_000_000_000));
            assert_eq!(Subject::Mac(other, mac, address).stamp_in(id), None);
        }
    }
}
