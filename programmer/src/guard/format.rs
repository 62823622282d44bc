//! A snapshot as bytes. Format 1 is:
//!
//! ```text
//! flow-sync snapshot 1\n
//! a header, as one line of JSON\n
//! records, each:  u8 1 if lost, u64 when it became unconfirmed or else all ones,
//!                 u16 n, n x u32 indexes into the header's ports, one OpenFlow 1.3 message
//! the BLAKE2b-256 of all that
//! ```
//!
//! Numbers are big-endian, and times are milliseconds since boot. The message adds a flow, a
//! group, a meter or a TLV mapping. The indexes belong to its ordinary port numbers, in order.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake2::digest::consts::U32;
use blake2::{Blake2b, Digest};
use bytes::{Buf, BufMut, BytesMut};
use ofproto::message::{FlowMod, Frame, GroupMod, Message, MeterMod, TlvTableMod};
use ofproto::{EncodeError, PortNo};
use serde::{Deserialize, Serialize};

use super::snapshot::{BridgeId, Problem, SavedFlow, Snapshot};
use crate::resource::Resource;

const MAGIC: &str = "flow-sync snapshot ";
const VERSION: u32 = 1;
const CONFIRMED: u64 = u64::MAX;

pub(super) type Checksum = [u8; 32];

/// Relates this process's instants to the time since boot, which other processes share.
#[derive(Clone, Debug)]
pub(super) struct Clock {
    pub(super) boot_id: String,
    pub(super) now: Instant,
    pub(super) since_boot: Duration,
}

impl Clock {
    pub(super) fn millis(&self, at: Instant) -> u64 {
        self.since_boot
            .saturating_sub(self.now.duration_since(at))
            .as_millis() as u64
    }

    pub(super) fn instant(&self, millis: u64) -> Instant {
        self.now
            .checked_sub(
                self.since_boot
                    .saturating_sub(Duration::from_millis(millis)),
            )
            .unwrap_or(self.now)
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    bridge: BridgeId,
    boot_id: String,
    verified_ms: u64,
    /// Each port's identity and name.
    ports: Vec<(String, String)>,
}

pub(super) struct Decoded {
    pub(super) snapshot: Snapshot,
    pub(super) boot_id: String,
    pub(super) checksum: Checksum,
}

pub(super) fn encode(
    mut snapshot: Snapshot,
    clock: &Clock,
) -> Result<(BytesMut, Checksum), EncodeError> {
    let header = Header {
        bridge: snapshot.bridge,
        boot_id: clock.boot_id.clone(),
        verified_ms: clock.millis(snapshot.verified),
        ports: snapshot
            .ports
            .iter()
            .map(|(identity, name)| (identity.to_string(), name.clone()))
            .collect(),
    };
    let header = serde_json::to_string(&header).unwrap_or_default();
    let mut out = BytesMut::from(format!("{MAGIC}{VERSION}\n{header}\n").as_str());
    let indexes: BTreeMap<&str, u32> = snapshot.ports.keys().map(AsRef::as_ref).zip(0..).collect();
    let mut record =
        |lost: bool, unconfirmed: Option<Instant>, ports: Vec<&Arc<str>>, message: Message<'_>| {
            out.put_u8(lost.into());
            out.put_u64(unconfirmed.map_or(CONFIRMED, |since| clock.millis(since)));
            out.put_u16(ports.len() as u16);
            ports
                .into_iter()
                .for_each(|identity| out.put_u32(indexes[&**identity]));
            message.encode(0, &mut out)
        };

    // What is lost may have no numbers. It gets new ones when it is restored, so any will do.
    let any_port = |_: &str| Some(PortNo::new(1));
    for (resource, lost) in &mut snapshot.resources {
        if let (Resource::Group(group), true) = (&mut *resource, *lost) {
            let _ = group.link(any_port);
        }
        let ports = resource
            .as_group()
            .into_iter()
            .flat_map(|group| group.port_names())
            .collect();
        let message = match &*resource {
            Resource::Group(group) => Message::GroupMod(GroupMod::add(group)),
            Resource::Meter(meter) => Message::MeterMod(MeterMod::add(meter)),
            Resource::TlvMapping(mapping) => {
                Message::TlvTableMod(TlvTableMod::add(slice::from_ref(mapping)))
            }
        };
        record(*lost, None, ports, message)?;
    }
    for SavedFlow {
        flow,
        lost,
        unconfirmed,
    } in &mut snapshot.flows
    {
        if *lost {
            let _ = flow.link(any_port);
        }
        record(
            *lost,
            *unconfirmed,
            flow.port_names().collect(),
            Message::FlowMod(FlowMod::add(flow.view())),
        )?;
    }
    let checksum = checksum(&out);
    out.put_slice(&checksum);
    Ok((out, checksum))
}

pub(super) fn decode(bytes: &[u8], clock: &Clock) -> Result<Decoded, Problem> {
    let mut lines = bytes.splitn(3, |&byte| byte == b'\n');
    let version = lines
        .next()
        .and_then(|line| str::from_utf8(line).ok()?.strip_prefix(MAGIC)?.parse().ok());
    match version.ok_or(Problem::Damaged("its first line is not a snapshot's"))? {
        VERSION => {}
        later => return Err(Problem::Later(later)),
    }
    let (_, checksum) = (bytes
        .split_last_chunk()
        .filter(|(body, stated)| checksum(body) == **stated))
    .ok_or(Problem::Damaged("its checksum does not match"))?;
    let header: Option<Header> = lines
        .next()
        .and_then(|line| serde_json::from_slice(line).ok());
    let records = lines.next().and_then(|rest| rest.strip_suffix(checksum));
    let (header, records) = header
        .zip(records)
        .ok_or(Problem::Damaged("its header is malformed"))?;

    let identities: Vec<Arc<str>> = header
        .ports
        .iter()
        .map(|(identity, _)| identity.as_str().into())
        .collect();
    let mut snapshot = Snapshot {
        bridge: header.bridge,
        verified: clock.instant(header.verified_ms),
        ports: identities
            .iter()
            .cloned()
            .zip(header.ports.into_iter().map(|(_, name)| name))
            .collect(),
        resources: Vec::new(),
        flows: Vec::new(),
    };
    let mut records = BytesMut::from(records);
    while !records.is_empty() {
        decode_record(&mut records, &identities, clock, &mut snapshot)
            .ok_or(Problem::Damaged("a record is malformed"))?;
    }
    Ok(Decoded {
        snapshot,
        boot_id: header.boot_id,
        checksum: *checksum,
    })
}

fn decode_record(
    records: &mut BytesMut,
    identities: &[Arc<str>],
    clock: &Clock,
    snapshot: &mut Snapshot,
) -> Option<()> {
    let lost = records.try_get_u8().ok()? == 1;
    let unconfirmed = Some(records.try_get_u64().ok()?)
        .filter(|&since| since != CONFIRMED)
        .map(|since| clock.instant(since));
    let count = records.try_get_u16().ok()?;
    let ports = (0..count).map(|_| {
        identities
            .get(records.try_get_u32().ok()? as usize)
            .cloned()
    });
    let mut ports = ports.collect::<Option<Vec<Arc<str>>>>()?.into_iter();
    match Frame::split(records).ok()??.message().ok()? {
        Message::FlowMod(message) => {
            let mut flow = message.flow().to_flow();
            flow.name_ports(|_| ports.next());
            snapshot.flows.push(SavedFlow {
                flow,
                lost,
                unconfirmed,
            });
        }
        Message::GroupMod(message) => {
            let mut group = message.group().to_group();
            group.name_ports(|_| ports.next());
            snapshot.resources.push((Resource::Group(group), lost));
        }
        Message::MeterMod(message) => snapshot
            .resources
            .push((Resource::Meter(message.meter().to_meter()), lost)),
        Message::TlvTableMod(message) => {
            snapshot.resources.extend(
                message
                    .mappings()
                    .iter()
                    .map(|mapping| (Resource::TlvMapping(mapping), lost)),
            );
        }
        _ => return None,
    }
    ports.next().is_none().then_some(())
}

fn checksum(bytes: &[u8]) -> Checksum {
    Blake2b::<U32>::digest(bytes).into()
}

/// Lets a fuzzer past the checksum, under a clock that stands still.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
impl Snapshot {
    pub fn from_body(body: &[u8]) -> Result<Self, impl std::error::Error + use<>> {
        decode(&[body, &checksum(body)].concat(), &STILL).map(|decoded| decoded.snapshot)
    }

    pub fn to_body(&self) -> Result<Vec<u8>, EncodeError> {
        let (bytes, checksum) = encode(self.clone(), &STILL)?;
        Ok(bytes[..bytes.len() - checksum.len()].to_vec())
    }
}

#[cfg(feature = "fuzzing")]
static STILL: std::sync::LazyLock<Clock> = std::sync::LazyLock::new(|| Clock {
    boot_id: "boot".into(),
    now: Instant::now(),
    since_boot: Duration::from_secs(100),
});
