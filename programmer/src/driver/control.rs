//! The handle's view of the driver, and its brake.

use tokio::sync::oneshot;

use super::Programmer;
use super::mailbox::Command;
use crate::error::Error;
use crate::status::{Progress, Status};

impl Programmer {
    /// Compares the bridge with the desired state, and says how it stands.
    ///
    /// It takes a round trip to the switch, and a dump if there is no flow monitor. If the switch
    /// has not answered after a second, the state is [`State::Busy`](crate::State::Busy).
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn status(&self) -> Result<Status, Error> {
        self.command(Command::Status).await
    }

    /// How far the sync in progress has got, if there is one. It costs the switch nothing.
    pub fn progress(&self) -> Option<Progress> {
        *self.progress.borrow()
    }

    /// Stops syncing, and waits for the end of any change that is on its way to the switch.
    ///
    /// The driver stays connected and follows the switch. Transactions are accepted, and settle
    /// after [`resume`](Self::resume).
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn pause(&self) -> Result<(), Error> {
        self.command(Command::Pause).await
    }

    /// Ends a pause. Whatever has gone wrong meanwhile is then repaired.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn resume(&self) -> Result<(), Error> {
        self.command(Command::Resume).await
    }

    /// Reads the bridge's TLV mappings, meters, groups and flows, as the text of a flow file.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] if the driver ends first.
    pub async fn dump(&self) -> Result<String, Error> {
        self.command(Command::Dump).await
    }

    async fn command<T>(&self, command: fn(oneshot::Sender<T>) -> Command) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let sent = self.commands.send(command(reply)).await;
        sent.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)
    }
}
