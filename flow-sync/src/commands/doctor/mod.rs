//! `flow-sync doctor`

use anyhow::{Result, bail};

use super::Outcome;
use crate::cli::Doctor;

pub fn doctor(_: &Doctor, _: bool) -> Result<Outcome> {
    bail!("doctor is not built yet")
}
