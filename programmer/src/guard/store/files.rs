//! One bridge's files on disk: their names, generations and lock.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use tracing::{info, warn};

use crate::guard::format::{self, Checksum, Clock, Decoded};
use crate::guard::snapshot::{Inheritance, Problem, Snapshot, SnapshotError};

const GENERATIONS: usize = 4;
const EXTENSION: &str = "snapshot";
/// Lets a guard that is just exiting finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
/// Several times the snapshot of a million flows.
const LARGEST_FILE: u64 = 512 << 20;

impl Snapshot {
    /// Reads a snapshot file, of whatever boot and age.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged, or has a later format.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, SnapshotError> {
        let path = path.as_ref();
        let decoded = read_file(path).and_then(|bytes| format::decode(&bytes, &clock()));
        decoded
            .map(|decoded| decoded.snapshot)
            .map_err(|problem| SnapshotError {
                path: path.to_owned(),
                problem,
            })
    }

    /// Where a guard keeps a bridge's latest snapshot.
    pub fn path(state_dir: impl AsRef<Path>, bridge: &str) -> PathBuf {
        Files::new(state_dir.as_ref(), bridge).generation(0)
    }
}

/// Refuses what could fill the memory, or never end.
fn read_file(path: &Path) -> Result<Vec<u8>, Problem> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::Damaged("it is not a regular file"));
    }
    if metadata.len() > LARGEST_FILE {
        return Err(Problem::Damaged("it is larger than 512 MiB"));
    }
    Ok(fs::read(path)?)
}

pub(super) fn clock() -> Clock {
    let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    let now = Instant::now();
    Clock {
        boot_id: fs::read_to_string(BOOT_ID)
            .unwrap_or_default()
            .trim()
            .to_owned(),
        now,
        since_boot,
    }
}

/// The names of one bridge's files.
#[derive(Clone, Debug)]
pub(super) struct Files {
    pub(super) dir: PathBuf,
    stem: String,
}

impl Files {
    /// `bridge` may be a connection string. One for a bridge's own socket means that bridge.
    pub(super) fn new(dir: &Path, bridge: &str) -> Self {
        let name = bridge
            .strip_suffix(".mgmt")
            .and_then(|path| path.rsplit(['/', ':']).next())
            .unwrap_or(bridge);
        Self {
            dir: dir.to_owned(),
            stem: name.replace('%', "%25").replace('/', "%2F"),
        }
    }

    pub(super) fn generation(&self, age: usize) -> PathBuf {
        match age {
            0 => self.named(EXTENSION),
            _ => self.named(&format!("{EXTENSION}.{age}")),
        }
    }

    fn named(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", self.stem))
    }

    /// The newest generation that is whole. Says why it passes over any.
    pub(super) fn load(&self, clock: &Clock) -> Inheritance {
        let mut any = false;
        for path in (0..GENERATIONS).map(|age| self.generation(age)) {
            let problem = match read_file(&path).and_then(|bytes| format::decode(&bytes, clock)) {
                Ok(decoded) if decoded.boot_id.is_empty() || decoded.boot_id != clock.boot_id => {
                    Problem::AnotherBoot
                }
                Ok(decoded) => {
                    return Inheritance::Snapshot(self.brought_up_to_date(decoded, clock));
                }
                Err(Problem::Unreadable(error)) if error.kind() == io::ErrorKind::NotFound => {
                    continue;
                }
                Err(problem) => problem,
            };
            let hopeless = matches!(problem, Problem::AnotherBoot);
            warn!("refused the snapshot {}", SnapshotError { path, problem });
            any = true;
            if hopeless {
                break;
            }
        }
        if any {
            return Inheritance::Unusable;
        }
        let mut others = fs::read_dir(&self.dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        if let Some(other) = others.find(|path| {
            path.extension()
                .is_some_and(|extension| extension == EXTENSION)
        }) {
            info!(
                "no snapshot of this bridge yet; refused {other:?}, which is from another bridge"
            );
        }
        Inheritance::Nothing
    }

    /// The `seen` file says until when the snapshot with a given checksum stayed right.
    fn brought_up_to_date(
        &self,
        Decoded {
            mut snapshot,
            checksum,
            ..
        }: Decoded,
        clock: &Clock,
    ) -> Snapshot {
        let seen = read_file(&self.named("seen")).unwrap_or_default();
        let seen = str::from_utf8(&seen).unwrap_or_default();
        let millis = seen
            .strip_prefix(&HEXLOWER.encode(&checksum))
            .and_then(|rest| rest.strip_suffix('\n')?.trim().parse().ok());
        let past = millis.filter(|&millis| millis <= clock.millis(clock.now));
        snapshot.verified = past.map_or(snapshot.verified, |millis| {
            clock.instant(millis).max(snapshot.verified)
        });
        snapshot
    }

    pub(super) fn write_snapshot(&self, bytes: &[u8]) -> io::Result<()> {
        let draft = self.write_draft(bytes, true)?;
        for age in (1..GENERATIONS - 1).rev() {
            ignore_absent(fs::rename(self.generation(age), self.generation(age + 1)))?;
        }
        // A link keeps the latest in place meanwhile. Without links, a reader finds it a step back.
        let (latest, previous) = (self.generation(0), self.generation(1));
        ignore_absent(
            fs::hard_link(&latest, &previous).or_else(|_| fs::rename(&latest, &previous)),
        )?;
        fs::rename(draft, latest)?;
        File::open(&self.dir)?.sync_all()
    }

    /// This is not synced, as it means nothing after a reboot.
    pub(super) fn write_seen(&self, checksum: &Checksum, millis: u64) -> io::Result<()> {
        let draft = self.write_draft(
            format!("{} {millis}\n", HEXLOWER.encode(checksum)).as_bytes(),
            false,
        )?;
        fs::rename(draft, self.named("seen"))
    }

    fn write_draft(&self, bytes: &[u8], sync: bool) -> io::Result<PathBuf> {
        self.create_dir()?;
        let draft = self.named("draft");
        ignore_absent(fs::remove_file(&draft))?;
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        let written = file
            .write_all(bytes)
            .and_then(|()| if sync { file.sync_all() } else { Ok(()) });
        written
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .map(|()| draft)
    }

    pub(super) fn create_dir(&self) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)
    }

    /// Fails if another guard has the bridge's files. A folder that cannot be written has no lock.
    pub(super) fn lock(&self) -> io::Result<Option<File>> {
        let Ok(file) = OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.named("lock"))
        else {
            return Ok(None);
        };
        let deadline = Instant::now() + LOCK_PATIENCE;
        while flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
            if Instant::now() >= deadline {
                return Err(io::Error::other(
                    "another guard keeps this bridge's snapshots there; stop it first",
                ));
            }
            thread::sleep(LOCK_PATIENCE / 100);
        }
        Ok(Some(file))
    }

    /// Enough to notice that something else has changed the latest snapshot.
    pub(super) fn stamp(&self) -> Option<[i64; 4]> {
        let file = fs::metadata(self.generation(0)).ok()?;
        Some([
            file.ino() as i64,
            file.size() as i64,
            file.mtime(),
            file.mtime_nsec(),
        ])
    }
}

fn ignore_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}
