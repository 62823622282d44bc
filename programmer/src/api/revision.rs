//! The result of a transaction.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::io::Command;
use crate::model::{Error, Report};

/// A submitted transaction. Dropping this does not cancel it.
#[derive(Debug)]
pub struct Revision(Submitted);

#[derive(Debug)]
struct Submitted {
    result: oneshot::Receiver<Result<Arc<Report>, Error>>,
    scopes: Vec<Arc<str>>,
    driver: mpsc::Sender<Command>,
    is_observed: bool,
}

impl Revision {
    pub(super) fn new(
        result: oneshot::Receiver<Result<Arc<Report>, Error>>,
        scopes: Vec<Arc<str>>,
        driver: mpsc::Sender<Command>,
        is_observed: bool,
    ) -> Self {
        Self(Submitted {
            result,
            scopes,
            driver,
            is_observed,
        })
    }

    /// Waits until the transaction is on the switch, apart from what the report lists as held.
    ///
    /// # Errors
    ///
    /// Why it was rejected, or [`Error::Stopped`].
    pub async fn settled(self) -> Result<Arc<Report>, Error> {
        self.0.result.await.unwrap_or(Err(Error::Stopped))
    }

    /// Waits until all of the transaction is on the switch, and nothing of its scopes is held.
    /// Other scopes' holds do not count. The report is that of the sync which got that far.
    ///
    /// A hold can last for ever, so give this a timeout. If a later transaction replaces or
    /// removes one of the scopes meanwhile, it waits for that version instead.
    ///
    /// # Errors
    ///
    /// Why it was rejected, or [`Error::Stopped`].
    pub async fn installed(self) -> Result<Arc<Report>, Error> {
        let report = self.0.result.await.unwrap_or(Err(Error::Stopped))?;
        if report.held() == 0 && !self.0.is_observed {
            return Ok(report);
        }
        let (reply, answer) = oneshot::channel();
        let sent = self
            .0
            .driver
            .send(Command::AwaitScopes(self.0.scopes, reply));
        sent.await.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)
    }
}
