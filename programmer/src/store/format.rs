//! A snapshot, or its change from the last, as bytes:
//!
//! ```text
//! flow-sync snapshot 1\n
//! a header, as one line of JSON\n
//! the records
//! the BLAKE2b-256 of all that
//! ```
//!
//! The header's optional keys came after the first release, which ignores them. The first line has
//! a 3 if there is an [extended record](super::record), which that release cannot read.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use blake2::digest::consts::U32;
use blake2::{Blake2b, Digest};
use bytes::BytesMut;
use ofproto::EncodeError;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::body::Body;
use super::snapshot::{BridgeId, Delta, KnownPort, Problem, Record, RecordId, Snapshot, Whole};
use super::{KeptSettings, record};

const MAGIC: &str = "flow-sync snapshot ";
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const PLAIN: u32 = 1;
/// Format 2 is the store, which holds these.
const EXTENDED: u32 = 3;
const PIECE_BYTES: usize = 128 << 10;

pub(super) type Checksum = [u8; 32];

/// Relates this process's instants to the time since boot, which other processes share.
#[derive(Clone, Debug)]
pub(super) struct Clock {
    pub(super) boot_id: String,
    pub(super) now: Instant,
    pub(super) since_boot: Duration,
}

impl Clock {
    pub(super) fn read() -> Self {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let now = Instant::now();
        let boot_id = std::fs::read_to_string(BOOT_ID).unwrap_or_default();
        Self {
            boot_id: boot_id.trim().to_owned(),
            now,
            since_boot,
        }
    }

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
    /// Each port's label and name.
    ports: Vec<(Arc<str>, Arc<str>)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    known_ports: BTreeMap<Arc<str>, KnownPort>,
    /// The records' ids, unless they count up from 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ids: Vec<RecordId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    #[serde(default, skip_serializing_if = "KeptSettings::is_empty")]
    settings: KeptSettings,
}

/// What a delta has beside its records.
#[derive(Serialize, Deserialize)]
struct Changes {
    lost_ms: Option<u64>,
    deleted: Vec<RecordId>,
}

/// A revision that is known to encode. That is done again for each file, a piece at a time, as the
/// bytes of a whole one would take as much memory as the guard's flows.
pub(super) struct Encoded {
    /// The first two lines.
    head: String,
    labels: Vec<Arc<str>>,
    records: Vec<(RecordId, Record)>,
    clock: Clock,
    size: usize,
    pub(super) checksum: Checksum,
}

impl Encoded {
    /// Gives out all but the checksum. Returns whether any record is extended.
    fn each_piece(&self, mut take: impl FnMut(&[u8])) -> Result<bool, EncodeError> {
        let indexes: BTreeMap<&str, u32> = self.labels.iter().map(AsRef::as_ref).zip(0..).collect();
        let (mut piece, mut is_extended) = (BytesMut::from(self.head.as_str()), false);
        for (_, record) in &self.records {
            is_extended |= record::encode(record.clone(), &indexes, &self.clock, &mut piece)?;
            if piece.len() >= PIECE_BYTES {
                take(&piece);
                piece.clear();
            }
        }
        take(&piece);
        Ok(is_extended)
    }

    /// Works out the size and the checksum. Returns whether any record is extended.
    fn measure(&mut self) -> Result<bool, EncodeError> {
        let (mut hasher, mut size) = (Blake2b::<U32>::new(), size_of::<Checksum>());
        let is_extended = self.each_piece(|piece| {
            hasher.update(piece);
            size += piece.len();
        })?;
        (self.size, self.checksum) = (size, hasher.finalize().into());
        Ok(is_extended)
    }

    #[cfg(any(test, feature = "fuzzing"))]
    pub(super) fn to_vec(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        // A vector takes every write.
        let _ = self.write_to(&mut bytes);
        bytes
    }
}

impl Body for Encoded {
    fn size(&self) -> usize {
        self.size
    }

    fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut written = Ok(());
        let encoded = self.each_piece(|piece| {
            if written.is_ok() {
                written = out.write_all(piece);
            }
        });
        encoded.map_err(io::Error::other)?;
        written?;
        out.write_all(&self.checksum)
    }
}

pub(super) struct Decoded {
    pub(super) snapshot: Snapshot,
    pub(super) verified_ms: u64,
    pub(super) checksum: Checksum,
    boot_id: String,
    /// If it is a delta: when all was lost, and what was deleted.
    changes: Option<(Option<Instant>, Vec<RecordId>)>,
}

impl Decoded {
    pub(super) fn is_whole(&self) -> bool {
        self.changes.is_none()
    }

    pub(super) fn is_of_this_boot(&self, clock: &Clock) -> bool {
        !self.boot_id.is_empty() && self.boot_id == clock.boot_id
    }

    /// Becomes the next revision.
    pub(super) fn follow_with(&mut self, next: Self) -> Result<(), Problem> {
        let Some((lost_at, deleted)) = next.changes else {
            return Err(Problem::damaged("a revision is of the wrong kind"));
        };
        self.snapshot.apply(Delta {
            lost_at,
            deleted,
            written: next.snapshot,
        });
        self.verified_ms = next.verified_ms;
        self.checksum = next.checksum;
        Ok(())
    }
}

pub(super) fn encode(snapshot: impl Into<Whole>, clock: &Clock) -> Result<Encoded, EncodeError> {
    encode_with(snapshot.into(), None, clock)
}

pub(super) fn encode_delta(delta: Delta, clock: &Clock) -> Result<Encoded, EncodeError> {
    let changes = Changes {
        lost_ms: delta.lost_at.map(|at| clock.millis(at)),
        deleted: delta.deleted,
    };
    encode_with(delta.written.into(), Some(changes), clock)
}

fn encode_with(
    whole: Whole,
    changes: Option<Changes>,
    clock: &Clock,
) -> Result<Encoded, EncodeError> {
    let (snapshot, mut records) = (whole.head, whole.records);
    records.sort_unstable_by_key(|it| it.0);
    let mut ids: Vec<RecordId> = records.iter().map(|it| it.0).collect();
    if ids.iter().copied().eq(1..=ids.len() as RecordId) {
        ids.clear();
    }
    let header = Header {
        bridge: snapshot.bridge,
        boot_id: clock.boot_id.clone(),
        verified_ms: clock.millis(snapshot.verified),
        ports: snapshot.names.clone().into_iter().collect(),
        known_ports: snapshot.ports,
        ids,
        changes,
        settings: snapshot.settings,
    };
    let header = serde_json::to_string(&header).unwrap_or_default();
    let mut encoded = Encoded {
        head: format!("{MAGIC}{PLAIN}\n{header}\n"),
        labels: snapshot.names.into_keys().collect(),
        records,
        clock: clock.clone(),
        size: 0,
        checksum: Checksum::default(),
    };
    if encoded.measure()? {
        encoded.head = format!("{MAGIC}{EXTENDED}\n{header}\n");
        encoded.measure()?;
    }
    Ok(encoded)
}

pub(super) fn decode(bytes: &[u8], clock: &Clock) -> Result<Decoded, Problem> {
    let mut lines = bytes.splitn(3, |&byte| byte == b'\n');
    let version = lines
        .next()
        .and_then(|line| str::from_utf8(line).ok()?.strip_prefix(MAGIC)?.parse().ok());
    match version.ok_or_else(|| Problem::damaged("its first line is not a snapshot's"))? {
        PLAIN | EXTENDED => {}
        later => return Err(Problem::Later(later)),
    }
    let (_, checksum) = (bytes
        .split_last_chunk()
        .filter(|(body, stated)| checksum(body) == **stated))
    .ok_or_else(|| Problem::damaged("its checksum does not match"))?;
    let header: Option<Header> = lines
        .next()
        .and_then(|line| serde_json::from_slice(line).ok());
    let records = lines.next().and_then(|rest| rest.strip_suffix(checksum));
    let (header, records) = header
        .zip(records)
        .ok_or_else(|| Problem::damaged("its header is malformed"))?;

    let labels: Vec<Arc<str>> = header.ports.iter().map(|it| it.0.clone()).collect();
    let (mut rest, mut records) = (BytesMut::from(records), Vec::new());
    while !rest.is_empty() {
        record::decode(&mut rest, &labels, clock, &mut records)
            .ok_or_else(|| Problem::damaged("a record is malformed"))?;
    }
    let records = match header.ids.len() {
        0 => (1..).zip(records).collect(),
        count if count == records.len() => header.ids.into_iter().zip(records).collect(),
        _ => return Err(Problem::damaged("its header does not fit its records")),
    };
    let changes = |it: Changes| (it.lost_ms.map(|at| clock.instant(at)), it.deleted);
    Ok(Decoded {
        snapshot: Snapshot {
            bridge: header.bridge,
            verified: clock.instant(header.verified_ms),
            names: header.ports.into_iter().collect(),
            ports: header.known_ports,
            records,
            settings: header.settings,
            damage: None,
        },
        verified_ms: header.verified_ms,
        checksum: *checksum,
        boot_id: header.boot_id,
        changes: header.changes.map(changes),
    })
}

pub(super) fn checksum(bytes: &[u8]) -> Checksum {
    Blake2b::<U32>::digest(bytes).into()
}

/// A clock that stands still, for records that hold no times and for fuzzers.
pub(super) static STILL: std::sync::LazyLock<Clock> = std::sync::LazyLock::new(|| Clock {
    boot_id: "boot".into(),
    now: Instant::now(),
    since_boot: Duration::from_secs(100),
});
