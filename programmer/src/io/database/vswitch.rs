//! Follows the `Open_vSwitch` database and presents it as an [`Inventory`].

use std::sync::Arc;

use ovsdb_proto::{Outcome, Replica, RowEvent, TransactError, Transaction};
use tokio::sync::watch;

use super::{Client, Status, bounded_session};
use crate::Remote;
use crate::vswitch::{Inventory, InventoryReader, monitor};

/// What is known of the switch's database.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct VswitchState {
    /// The last that was known, or `None` before the first snapshot. The `Arc` is replaced only
    /// when its contents differ.
    pub(crate) inventory: Option<Arc<Inventory>>,
    /// Why the database is not being followed now.
    pub(crate) error: Option<String>,
    /// Whether that is because its data is malformed, or over a limit.
    pub(crate) is_refused: bool,
}

/// A handle on the switch's database.
#[derive(Clone, Debug)]
pub(crate) struct Vswitch {
    client: Client,
    state: watch::Receiver<VswitchState>,
}

impl Vswitch {
    /// The future runs the connection, reconnecting for ever. With no remote, it stays interrupted.
    pub(crate) fn new(
        remote: impl Into<Option<Remote>>,
    ) -> (Self, impl Future<Output = ()> + Send) {
        let remotes = Vec::from_iter(remote.into());
        let (publisher, state) = watch::channel(VswitchState::default());
        let mut reader = InventoryReader::default();
        let observer =
            move |replica: &Replica, status: &Status, refused, batches: &[Vec<RowEvent>]| {
                batches.iter().for_each(|rows| reader.note_changes(rows));
                let mut next = publisher.borrow().clone();
                next.error = match status {
                    Status::Connecting | Status::Synced => None,
                    Status::Interrupted(reason) => Some(reason.to_string()),
                    Status::Stopped => Some("the database client has stopped".to_owned()),
                };
                next.is_refused = refused;
                let mut changed = false;
                // Rows may arrive together with the end of the connection.
                if *status == Status::Synced || next.inventory.is_some() {
                    match reader.read(replica) {
                        Ok(inventory) if next.inventory.as_deref() == Some(&inventory) => {}
                        Ok(inventory) => {
                            next.inventory = Some(Arc::new(inventory));
                            changed = true;
                        }
                        Err(error) => {
                            next.error.get_or_insert_with(|| error.to_string());
                            next.is_refused = true;
                        }
                    }
                }
                if changed || next.error != publisher.borrow().error {
                    publisher.send_replace(next);
                }
            };
        let (client, driver) =
            Client::observed(remotes, bounded_session(monitor()), Box::new(observer));
        (Self { client, state }, driver.run())
    }

    pub(crate) fn watch(&self) -> watch::Receiver<VswitchState> {
        self.state.clone()
    }

    /// Fails at once while disconnected. On success, the published inventory shows the effects.
    pub(crate) async fn transact(
        &self,
        transaction: Transaction,
    ) -> Result<Vec<Outcome>, TransactError> {
        self.client.transact(transaction).await
    }
}
