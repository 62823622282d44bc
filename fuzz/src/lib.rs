//! What the fuzz targets share.

pub mod database;
pub mod flows;
pub mod packets;
mod seeds;

use std::ops::Range;

use bytes::BytesMut;
pub use seeds::{Seeds, samples};

/// Makes a program of `check(&[u8])`, which panics on a broken property, and `seeds() -> Seeds`.
///
/// Built by cargo-fuzz, it fuzzes, and first writes its seeds into the folder that `FUZZ_SEEDS`
/// names. Built by plain cargo, it checks the files named as arguments, and its test checks the
/// seeds.
#[macro_export]
macro_rules! target {
    ($check:path, $seeds:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: $seeds().plant(), |bytes: &[u8]| $check(bytes));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            $seeds().plant();
            for path in std::env::args_os().skip(1) {
                $check(&std::fs::read(path)?);
            }
            Ok(())
        }

        #[test]
        fn the_seeds_have_the_properties() {
            let seeds = $seeds();
            assert_ne!(seeds.iter().count(), 0);
            seeds.iter().for_each($check);
        }
    };
}

/// An error message is one short line, with nothing in it for a terminal to obey.
pub fn check_message(message: &str) {
    assert!(!message.is_empty());
    assert!(message.chars().count() < 1000, "too long: {message:?}");
    assert!(!message.contains(char::is_control), "{message:?}");
}

/// An error's line, column and span agree, and lie within `text`.
pub fn check_place(text: &str, line: usize, column: usize, span: Range<usize>) {
    let line = text.split('\n').nth(line - 1).expect("no such line");
    assert!(line.get(span.clone()).is_some(), "{span:?} in {line:?}");
    assert_eq!(column, line[..span.start].chars().count() + 1, "{line:?}");
}

/// Cuts `stream` into reads whose lengths, less one, are `sizes` over and over.
pub fn reads<'a>(mut stream: &'a [u8], sizes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    sizes.iter().cycle().map_while(move |&size| {
        let length = stream.len().min(usize::from(size) + 1);
        stream.split_off(..length).filter(|read| !read.is_empty())
    })
}

/// The most objects and arrays that are open at once in valid JSON.
pub fn json_depth(json: &[u8]) -> u32 {
    let (mut depth, mut deepest, mut quoted, mut escaped) = (0, 0, false, false);
    for &byte in json {
        quoted ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        match byte {
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth -= 1,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// The frames that `split` finds in the reads up to its first error, and that error.
pub fn frames<'a, F, E>(
    reads: impl IntoIterator<Item = &'a [u8]>,
    mut split: impl FnMut(&mut BytesMut) -> Result<Option<F>, E>,
) -> (Vec<F>, Option<E>) {
    let (mut buffer, mut frames) = (BytesMut::new(), Vec::new());
    for read in reads {
        buffer.extend_from_slice(read);
        while let Some(frame) = split(&mut buffer).transpose() {
            match frame {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Some(error)),
            }
        }
    }
    (frames, None)
}
