//! Tells whether files have changed, without reading them.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::paths;

/// How long the clock that stamps files can stand still, if it has fractions of a second and if not.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);
/// How many files one sample has.
const SAMPLE_SIZE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    /// Since 1970.
    changed: Duration,
}

impl Stamp {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            changed: Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32),
        }
    }

    /// A file that does not exist has none.
    fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::of)
    }

    /// Whether any further change is sure to give the file another stamp.
    pub(super) fn is_settled(&self) -> bool {
        let tick = match self.changed.subsec_nanos() {
            0 => COARSE_TICK,
            _ => FINE_TICK,
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        now.is_ok_and(|now| now.saturating_sub(self.changed) > tick)
    }
}

type Stamps = Arc<[(PathBuf, Option<Stamp>)]>;

/// The files that some arguments stood for at one moment. Cloning it is cheap.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    arguments: Arc<[PathBuf]>,
    files: Stamps,
    /// The folders among the arguments. They change with files that are ignored too.
    folders: Stamps,
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.files, &other.files) || self.files == other.files
    }
}

impl Fingerprint {
    pub(super) fn of(arguments: Arc<[PathBuf]>) -> Self {
        let stamp = |path: PathBuf| {
            let stamp = Stamp::at(&path);
            (path, stamp)
        };
        let folders = arguments.iter().filter(|it| it.is_dir()).cloned();
        let folders = folders.map(stamp).collect();
        let files = paths::expand(&arguments).unwrap_or_default();
        let files = files.into_iter().map(stamp).collect();
        Self {
            arguments,
            files,
            folders,
        }
    }

    pub(super) fn files(&self) -> impl ExactSizeIterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }

    /// Whether there are many files, and a look at the folders and at some of the files shows no
    /// change. Each `turn` takes the next files.
    pub(super) fn passes_sample(&self, turn: usize) -> bool {
        let samples = self.files.chunks(SAMPLE_SIZE);
        let count = samples.len();
        let sample = samples.skip(turn % count.max(1)).take(1).flatten();
        count > 1 && (self.folders.iter().chain(sample)).all(|(path, it)| Stamp::at(path) == *it)
    }

    /// The name of a file that has changed, come or gone since.
    pub fn changed_file(&self) -> Option<String> {
        let now = Self::of(self.arguments.clone());
        let same = (self.files.iter().zip(&*now.files))
            .take_while(|(a, b)| a == b)
            .count();
        let longer = if self.files.len() > now.files.len() {
            self
        } else {
            &now
        };
        longer.files.get(same).map(|(path, _)| paths::name(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_samples_come_round_to_every_file_and_each_has_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |number: usize, text: &str| fs::write(folder.path().join(format!("{number:04}")), text);
        (0..3 * SAMPLE_SIZE).for_each(|number| write(number, "").unwrap());
        let is_settled = || Stamp::at(folder.path()).is_some_and(|it| it.is_settled());
        ovs_sandbox::wait_until("the clock", is_settled).unwrap();
        let files = Fingerprint::of([folder.path().to_owned()].into());
        let samples = || [3, 4, 5].map(|turn| files.passes_sample(turn));
        assert_eq!(samples(), [true; 3]);
        write(SAMPLE_SIZE, "#").unwrap();
        assert_eq!(samples(), [true, false, true]);
        write(9999, "").unwrap();
        assert_eq!(samples(), [false; 3]);
    }
}
