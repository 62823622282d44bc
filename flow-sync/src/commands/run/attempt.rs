//! One reading of the files, on its way to the switch.

use flow_programmer::Report;

use crate::control::Reloaded;
use crate::daemon::Asker;
use crate::input::Fingerprint;

#[derive(Default)]
pub(super) struct Attempt {
    pub(super) files: Fingerprint,
    pub(super) reading: u64,
    pub(super) submission: u64,
    pub(super) warnings: Vec<String>,
    /// The `reload` commands that wait for its outcome.
    pub(super) askers: Vec<Asker>,
}

impl Attempt {
    /// Takes the place of an attempt that has had no outcome, and answers for it too.
    pub(super) fn supersede(&mut self, earlier: Option<Self>) {
        self.askers
            .extend(earlier.into_iter().flat_map(|it| it.askers));
    }

    pub(super) fn succeed(self, report: &Report) {
        for asker in self.askers {
            let _ = asker.send(Ok(Reloaded::new(report, self.warnings.clone())));
        }
    }

    pub(super) fn fail(self, error: &anyhow::Error) {
        for asker in self.askers {
            let _ = asker.send(Err(error.into()));
        }
    }
}
