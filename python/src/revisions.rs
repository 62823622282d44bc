//! Follows each transaction to its outcome, and keeps the rejections that nobody has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flow_programmer::{Error, Report};
use pyo3::prelude::*;
use tokio::sync::watch;

use crate::call::Call;
use crate::convert::{self, closed};
use crate::driver::Link;

/// How many rejections are kept for a caller who has yet to wait. Later ones are only events.
const KEPT_REJECTIONS: usize = 100;

type Outcome = Option<Result<Arc<Report>, Error>>;

#[derive(Default)]
struct Book {
    last_id: u64,
    undecided: BTreeSet<u64>,
    rejected: BTreeMap<u64, Error>,
    /// The latest outcome is a report in which nothing is held.
    is_clean: bool,
}

/// The transactions of one programmer.
#[derive(Clone, Default)]
pub struct Revisions {
    book: watch::Sender<Book>,
    /// Changes whenever somebody begins to wait.
    waits: watch::Sender<()>,
}

impl Revisions {
    pub fn follow(&self, revision: flow_programmer::Revision, link: &Link) -> Revision {
        let mut id = 0;
        self.book.send_if_modified(|book| {
            book.last_id += 1;
            id = book.last_id;
            book.undecided.insert(id);
            false
        });
        let (sender, outcome) = watch::channel(None);
        let (book, mut waits) = (self.book.clone(), self.waits.subscribe());
        link.spawn(async move {
            // A hold can last for ever, so it is waited out only for a caller who may ask.
            let result = tokio::select! {
                biased;
                () = sender.closed() => revision.settled().await,
                _ = waits.changed() => revision.installed().await,
            };
            book.send_modify(|book| {
                book.undecided.remove(&id);
                book.is_clean = result.as_ref().is_ok_and(|report| report.held() == 0);
                if let Err(error) = &result
                    && book.rejected.len() < KEPT_REJECTIONS
                {
                    book.rejected.insert(id, error.clone());
                }
                sender.send_replace(Some(result));
            });
        });
        Revision {
            id,
            outcome,
            revisions: self.clone(),
            link: link.clone(),
        }
    }

    pub fn is_unused(&self) -> bool {
        self.book.borrow().last_id == 0
    }

    /// Waits for the outcome of all transactions so far, or takes the oldest rejection among them.
    /// Returns whether a sync has meanwhile left all of the desired state on the switch.
    pub fn decided(&self) -> impl Future<Output = PyResult<bool>> + use<> {
        self.waits.send_replace(());
        let (this, mut changes) = (self.clone(), self.book.subscribe());
        let last = changes.borrow().last_id;
        async move {
            let mut has_waited = false;
            loop {
                let (rejected, is_decided, is_clean) = {
                    let book = changes.borrow_and_update();
                    let rejected = book.rejected.range(..=last).next().map(|(&id, _)| id);
                    let is_decided = book.undecided.range(..=last).next().is_none();
                    (rejected, is_decided, book.is_clean)
                };
                if let Some(id) = rejected {
                    // Another waiter may have taken it first.
                    if let Some(error) = this.collect(id) {
                        return Err(convert::error(error));
                    }
                } else if is_decided {
                    return Ok(has_waited && is_clean);
                } else {
                    changes.changed().await.map_err(|_| closed())?;
                    has_waited = true;
                }
            }
        }
    }

    fn collect(&self, id: u64) -> Option<Error> {
        let mut error = None;
        self.book.send_if_modified(|book| {
            error = book.rejected.remove(&id);
            false
        });
        error
    }
}

/// A submitted transaction.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Revision {
    id: u64,
    outcome: watch::Receiver<Outcome>,
    revisions: Revisions,
    link: Link,
}

#[pymethods]
impl Revision {
    fn installed(&self) -> Call {
        let (id, mut outcome, revisions) = (self.id, self.outcome.clone(), self.revisions.clone());
        Call::new(self.link.while_open(async move {
            revisions.waits.send_replace(());
            let known = outcome.wait_for(Option::is_some).await;
            match known.ok().and_then(|it| it.clone()).ok_or_else(closed)? {
                Ok(report) => Ok(convert::report(&report)),
                Err(error) => {
                    revisions.collect(id);
                    Err(convert::error(error))
                }
            }
        }))
    }
}
