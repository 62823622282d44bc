//! `flow-sync test`

use anyhow::{Result, bail};

use super::Outcome;
use crate::cli::Test;

pub fn test(_: &Test, _: bool) -> Result<Outcome> {
    bail!("test is not built yet")
}
