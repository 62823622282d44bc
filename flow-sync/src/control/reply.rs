//! A daemon's answers to `reload` and `forget`.

use flow_programmer::Report;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::output::{self, JsonReport};

pub type Reply<T> = Result<T, Failure>;

/// What `apply` would have said.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reloaded {
    pub report: JsonReport,
    /// The same as text, in colour.
    pub diff: String,
    /// Whether traffic does not flow as the files mean.
    pub falls_short: bool,
}

impl Reloaded {
    pub fn new(report: &Report, warnings: Vec<String>) -> Self {
        let mut diff: Vec<u8> = Vec::new();
        // Writing to a vector cannot fail.
        let _ = output::write_diff(&mut diff, report, "");
        Self {
            report: JsonReport::new("", report, warnings),
            diff: String::from_utf8_lossy(&diff).into_owned(),
            falls_short: report.held() > 0,
        }
    }

    /// Adds the answer of another daemon on the same bridge.
    pub fn add(&mut self, other: Self) {
        self.report.add(other.report);
        self.diff += &other.diff;
        self.falls_short |= other.falls_short;
    }
}
