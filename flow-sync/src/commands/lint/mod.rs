//! `flow-sync lint`

use anyhow::{Result, bail};

use super::Outcome;
use crate::cli::Lint;

pub fn lint(_: &Lint, _: bool) -> Result<Outcome> {
    bail!("lint is not built yet")
}
