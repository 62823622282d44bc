//! `flow_sync._native`, on which the Python in `flow_sync/` builds the public interface.
//!
//! Two rules keep it safe around the GIL and the interpreter's exit:
//!
//! - The driver's thread never touches Python. It wakes a caller by writing to a socket.
//! - Nothing here waits for the switch or runs Python code. Results are plain tuples, and the
//!   package does the waiting, where signals and cancellation work as they do for any socket.

mod action_list;
mod call;
mod convert;
mod driver;
mod overlay;
mod packet;
mod programmer;
mod revisions;
mod subscription;
mod transaction;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The native half of `flow_sync`. It is private, and may change in any release.
#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        call::{Bell, Call},
        overlay::Overlay,
        packet::PacketIn,
        programmer::Programmer,
        revisions::Revision,
        subscription::Subscription,
        transaction::Transaction,
    };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
