//! One thing that a revision holds, as bytes. The first byte tells its kind:
//!
//! ```text
//! r  a guard's flow or resource: its ports' labels as a line of JSON, then its record
//! l  a line of what another programmer has installed
//! p  a port's label and what was known of it, as JSON
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use ofproto::PortNo;
use twox_hash::XxHash3_128;

use crate::store::format::STILL;
use crate::store::{Item, KnownPort, Record, record};
use crate::vswitch::vacant_number;

const RECORD: u8 = b'r';
const LINE: u8 = b'l';
const PORT: u8 = b'p';

/// Tells entries apart, and shows damage to one.
pub(super) type Digest = i64;

#[derive(Clone, Debug)]
pub(crate) enum Entry {
    Record(Item),
    Line(Arc<str>),
    Port(Box<(Arc<str>, KnownPort)>),
}

impl Entry {
    pub(in crate::store) fn port(label: &Arc<str>, port: &KnownPort) -> Self {
        let port = KnownPort {
            former_numbers: Vec::new(),
            ..port.clone()
        };
        Self::Port(Box::new((label.clone(), port)))
    }

    pub(super) fn is_port(bytes: &[u8]) -> bool {
        bytes.first() == Some(&PORT)
    }

    pub(super) fn is_rule(bytes: &[u8]) -> bool {
        match bytes.split_first() {
            Some((&LINE, line)) => ["flow ", "group ", "meter ", "tlv "]
                .iter()
                .any(|kind| line.starts_with(kind.as_bytes())),
            other => matches!(other, Some((&RECORD, _))),
        }
    }

    /// Replaces the contents of `out`. What cannot be encoded has no place in a snapshot either.
    pub(super) fn encode(&self, out: &mut BytesMut) -> Option<Digest> {
        out.clear();
        match self {
            Self::Record(item) => encode_record(item.clone(), out)?,
            Self::Line(line) => {
                out.put_u8(LINE);
                out.put_slice(line.as_bytes());
            }
            Self::Port(port) => {
                out.put_u8(PORT);
                serde_json::to_writer((&mut *out).writer(), port).ok()?;
            }
        }
        Some(digest(out))
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes.split_first()? {
            (&RECORD, rest) => {
                let (labels, record) = rest.split_at(memchr::memchr(b'\n', rest)?);
                let labels: Vec<Arc<str>> = serde_json::from_slice(labels).ok()?;
                let mut decoded = Vec::with_capacity(1);
                record::decode(&mut record[1..].into(), &labels, &STILL, &mut decoded)?;
                Some(Self::Record(decoded.pop()?.item))
            }
            (&LINE, line) => Some(Self::Line(str::from_utf8(line).ok()?.into())),
            (&PORT, json) => Some(Self::Port(serde_json::from_slice(json).ok()?)),
            _ => None,
        }
    }
}

pub(super) fn digest(bytes: &[u8]) -> Digest {
    XxHash3_128::oneshot(bytes) as Digest
}

/// Every port gets the same number, so that a flow which follows its port has not changed.
fn encode_record(mut item: Item, out: &mut BytesMut) -> Option<()> {
    item.link(|label| vacant_number(label).or(Some(PortNo::new(1))));
    let mut labels: Vec<Arc<str>> = item.port_labels().into_iter().cloned().collect();
    labels.sort_unstable();
    labels.dedup();
    out.put_u8(RECORD);
    serde_json::to_writer((&mut *out).writer(), &labels).ok()?;
    out.put_u8(b'\n');
    let indexes: BTreeMap<&str, u32> = labels.iter().map(AsRef::as_ref).zip(0..).collect();
    let encoded = record::encode(Record::live(item), &indexes, &STILL, out);
    encoded.ok().map(drop)
}
