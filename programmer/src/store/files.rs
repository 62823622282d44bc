//! One bridge's files on disk: their names and their lock.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::body::Body;
use super::format::{Checksum, Clock, Decoded};
use super::snapshot::Problem;

/// Lets a guard that is just exiting finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Several times the snapshot of a million flows.
const LARGEST_FILE: u64 = 512 << 20;

/// Refuses a file that could fill the memory, or that might never end, such as a pipe.
pub(super) fn read_file(path: &Path) -> Result<Vec<u8>, Problem> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Problem::damaged("it is not a regular file"));
    }
    if metadata.len() > LARGEST_FILE {
        return Err(Problem::damaged("it is larger than 512 MiB"));
    }
    Ok(fs::read(path)?)
}

/// Enough to notice that something else has changed a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp([i64; 4]);

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        let (inode, size) = (file.ino() as i64, file.size() as i64);
        Self([inode, size, file.mtime(), file.mtime_nsec()])
    }

    /// A file that does not exist has none.
    pub(super) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }
}

/// The `seen` file: the checksums of the latest revision in each file, and until when it stayed
/// right, in milliseconds since boot.
pub(super) struct Seen {
    checksums: Vec<String>,
    millis: u64,
}

impl Seen {
    pub(super) fn millis(&self) -> u64 {
        self.millis
    }

    pub(super) fn vouches_for(&self, revision: &Decoded) -> bool {
        (self.checksums).contains(&HEXLOWER.encode(&revision.checksum))
    }

    pub(super) fn is_after(&self, revision: &Decoded, clock: &Clock) -> bool {
        revision.verified_ms < self.millis && self.millis <= clock.millis(clock.now)
    }
}

/// The names of one bridge's files.
#[derive(Clone, Debug)]
pub(super) struct Files {
    dir: PathBuf,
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

    /// The files that go with the store at `path`, if it is named as one.
    pub(super) fn of_store(path: &Path) -> Option<Self> {
        Some(Self {
            dir: path.parent()?.to_owned(),
            stem: path
                .file_name()?
                .to_str()?
                .strip_suffix(".store")?
                .to_owned(),
        })
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn store(&self) -> PathBuf {
        self.named("store")
    }

    pub(super) fn history(&self) -> PathBuf {
        self.named("history")
    }

    pub(super) fn spare(&self) -> PathBuf {
        self.named("snapshot")
    }

    /// The spare copy, and then the earlier generations that the first release kept beside it.
    pub(super) fn snapshots(&self) -> [PathBuf; 4] {
        ["snapshot", "snapshot.1", "snapshot.2", "snapshot.3"].map(|it| self.named(it))
    }

    fn named(&self, extension: &str) -> PathBuf {
        self.dir.join(format!("{}.{extension}", self.stem))
    }

    /// Returns where the SQLite file with this extension has gone.
    pub(super) fn set_aside(&self, extension: &str) -> io::Result<PathBuf> {
        let aside = self.named(&format!("{extension}.unusable"));
        fs::rename(self.named(extension), &aside)?;
        ignore_absent(fs::remove_file(self.named(&format!("{extension}-journal"))))?;
        Ok(aside)
    }

    pub(super) fn write_spare(&self, body: &dyn Body) -> io::Result<Stamp> {
        let draft = self.write_draft(body)?;
        draft.as_file().sync_all()?;
        Ok(Stamp::of(&draft.persist(self.spare())?.metadata()?))
    }

    pub(super) fn read_seen(&self) -> Option<Seen> {
        let text = String::from_utf8(read_file(&self.named("seen")).ok()?).ok()?;
        let (checksums, millis) = text.strip_suffix('\n')?.rsplit_once(' ')?;
        Some(Seen {
            checksums: checksums.split(' ').map(str::to_owned).collect(),
            millis: millis.parse().ok()?,
        })
    }

    /// This is not synced, as it means nothing after a reboot.
    pub(super) fn write_seen(&self, checksums: &[Checksum], millis: u64) -> io::Result<()> {
        let words = checksums.iter().map(|it| HEXLOWER.encode(it) + " ");
        let line = format!("{}{millis}\n", words.collect::<String>()).into_bytes();
        let path = self.named("seen");
        match self.write_draft(&line) {
            Ok(draft) => Ok(draft.persist(path).map(drop)?),
            // Writing over it is not atomic, but needs no new block.
            Err(error) if error.kind() == io::ErrorKind::StorageFull && path.is_file() => {
                let mut file = OpenOptions::new().write(true).open(path)?;
                file.write_all(&line)?;
                file.set_len(line.len() as u64)
            }
            Err(error) => Err(error),
        }
    }

    /// The draft has a fixed name, so that those which crashes leave behind do not pile up.
    fn write_draft(&self, body: &dyn Body) -> io::Result<NamedTempFile> {
        self.create_dir()?;
        ignore_absent(fs::remove_file(self.named("draft")))?;
        let mut draft = tempfile::Builder::new()
            .prefix(&self.stem)
            .rand_bytes(0)
            .suffix(".draft")
            .tempfile_in(&self.dir)?;
        body.write_to(draft.as_file_mut())?;
        Ok(draft)
    }

    pub(super) fn create_dir(&self) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.dir)
            .map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory => {
                    io::Error::other("a file is where the folder should be")
                }
                _ => error,
            })
    }

    /// Makes the folder and locks the bridge's files. Fails with `taken` if another process has
    /// them. A folder that cannot be written has no lock.
    pub(super) fn claim(&self, taken: &str) -> io::Result<Option<File>> {
        // A full disk may pass, and is reported when a revision is due. A wrong path will not.
        if let Err(error) = self.create_dir()
            && error.kind() != io::ErrorKind::StorageFull
        {
            return Err(error);
        }
        let Ok(file) = self.open_lock() else {
            return Ok(None);
        };
        let deadline = Instant::now() + LOCK_PATIENCE;
        while flock(&file, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK) {
            if Instant::now() >= deadline {
                return Err(io::Error::other(taken));
            }
            thread::sleep(LOCK_PATIENCE / 100);
        }
        Ok(Some(file))
    }

    /// Deletes all but the history and the lock, unless a guard has that.
    pub(super) fn delete(&self) -> io::Result<()> {
        let lock = self.open_lock()?;
        flock(&lock, FlockOperation::NonBlockingLockExclusive)?;
        let others = ["store", "store-journal", "seen"].map(|it| self.named(it));
        let mut all = self.snapshots().into_iter().chain(others);
        all.try_for_each(|path| ignore_absent(fs::remove_file(path)))
    }

    fn open_lock(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.append(true).create(true).mode(0o600);
        options.open(self.named("lock"))
    }
}

fn ignore_absent(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
