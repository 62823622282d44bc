//! What several test binaries and the fuzz targets share. It panics wherever a test should fail.
#![allow(
    missing_docs,
    clippy::new_without_default,
    reason = "only tests use it"
)]

pub mod cases;
pub mod command;
pub mod openflow;

use std::thread;

/// Plays the cases side by side, as most of their time goes in waiting.
pub fn each<T: Copy + Send + std::fmt::Debug>(cases: &[T], play: impl Fn(T) + Sync) {
    thread::scope(|scope| {
        for &case in cases {
            let (play, named) = (&play, thread::Builder::new().name(format!("{case:?}")));
            named.spawn_scoped(scope, move || play(case)).unwrap();
        }
    });
}
