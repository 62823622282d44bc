//! What each release of the command promised still holds. The folders beside this file, one for
//! each release, hold what that release's own binary printed and wrote.
//!
//! With `FLOW_SYNC_RECORD=VERSION`, as `scripts/record-release` sets it, the tests fill that folder.

mod files;
mod flags;
mod outputs;
mod records;
mod snapshots;
