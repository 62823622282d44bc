//! The inputs that a fuzzer starts from.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A target's first inputs.
pub struct Seeds(BTreeSet<Vec<u8>>);

impl<T: Into<Vec<u8>>> FromIterator<T> for Seeds {
    fn from_iter<I: IntoIterator<Item = T>>(inputs: I) -> Self {
        Self(inputs.into_iter().map(Into::into).collect())
    }
}

impl Seeds {
    /// Each input.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    /// If `FUZZ_SEEDS` names a folder, writes the inputs into it, and their words into a
    /// dictionary beside it.
    pub fn plant(&self) {
        let Some(folder) = std::env::var_os("FUZZ_SEEDS").map(PathBuf::from) else {
            return;
        };
        fs::create_dir_all(&folder).unwrap();
        for (number, input) in self.iter().enumerate() {
            fs::write(folder.join(number.to_string()), input).unwrap();
        }
        fs::write(folder.with_extension("dict"), self.dictionary()).unwrap();
    }

    fn dictionary(&self) -> String {
        const EDGES: &str = "255 256 4095 4096 65535 65536 4294967295 4294967296 -1 0x";
        let words: BTreeSet<&str> = self
            .iter()
            .flat_map(<[u8]>::utf8_chunks)
            .flat_map(|chunk| {
                (chunk.valid()).split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            })
            .filter(|word| (3..64).contains(&word.len()) && word.starts_with(char::is_alphabetic))
            .filter(|word| word.matches(char::is_numeric).count() < 2)
            .chain(EDGES.split(' '))
            .collect();
        words.iter().map(|word| format!("\"{word}\"\n")).collect()
    }
}

/// The text of each file under `samples/` whose name ends in `suffix`.
pub fn samples(suffix: &str) -> Vec<String> {
    let mut waiting = vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples")];
    let mut texts = Vec::new();
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.to_string_lossy().ends_with(suffix) {
            texts.push(fs::read_to_string(path).unwrap());
        }
    }
    assert!(!texts.is_empty(), "no sample ends in {suffix}");
    texts.sort();
    texts
}
