//! A hook's own connection to the switch's database.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use flow_programmer::Remote;
use flow_programmer::database::{Client, Status};
use flow_programmer::ovsdb_proto::{Replica, Session, TransactError};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::SWITCH_PATIENCE;
use super::settings::{ROOT, Settings, Step, monitor};

/// How long the server may take to answer. The start of the switch waits for that.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_REPLICA: usize = 64 << 20;

pub(super) struct Database {
    client: Client,
    remote: Remote,
    /// Dropping it closes the connection.
    _driver: JoinSet<()>,
}

impl Database {
    /// Tries again for `patience`, if the first attempt fails.
    pub(super) async fn connect(remote: &Remote, patience: Duration) -> Result<Self> {
        let session = Session::new(monitor()).max_replica_size(MAX_REPLICA);
        let database = Self::attempt(remote, session, PATIENCE).await;
        database.synced(patience).await?;
        Ok(database)
    }

    /// Reads the session's rows once, in a single attempt.
    pub(super) async fn read<T>(
        remote: &Remote,
        session: Session,
        patience: Duration,
        reader: impl FnOnce(&Replica) -> T,
    ) -> Result<T> {
        let database = Self::attempt(remote, session, patience).await;
        database.synced(Duration::ZERO).await?;
        Ok(database.client.read(reader))
    }

    /// Waits for the first attempt to end, either way.
    async fn attempt(remote: &Remote, session: Session, patience: Duration) -> Self {
        let (client, driver) = Client::new(remote.clone(), session);
        let database = Self {
            client,
            remote: remote.clone(),
            _driver: JoinSet::from_iter([driver.run()]),
        };
        let mut status = database.client.status();
        let _ = timeout(patience, status.wait_for(|it| *it != Status::Connecting)).await;
        database
    }

    async fn synced(&self, patience: Duration) -> Result<()> {
        let _ = timeout(patience, self.client.synced()).await;
        let reason = match &*self.client.status().borrow() {
            Status::Synced => return Ok(()),
            Status::Interrupted(reason) => reason.to_string(),
            _ => format!("{}: it does not answer", self.remote),
        };
        bail!("cannot read the switch's database: {reason}; is ovsdb-server running?")
    }

    pub(super) fn settings(&self) -> Settings {
        self.client.read(Settings::read)
    }

    /// Returns whether the step is known to have been taken. If anything failed, the settings are
    /// read anew.
    pub(super) async fn commit(&mut self, step: Step) -> Result<bool> {
        let client = &self.client;
        let sequel = async {
            match step.sequel {
                Some(sequel) => client.transact(sequel).await.is_ok(),
                None => true,
            }
        };
        let both = async { tokio::join!(biased; client.transact(step.transaction), sequel) };
        let answers = timeout(PATIENCE + SWITCH_PATIENCE, both).await;
        let (answer, is_whole) = answers.context("the switch's database does not answer")?;
        let is_taken = match answer {
            Ok(_) => true,
            // The first operation checks that the settings are as they were read.
            Err(TransactError::Operation { index: 0, .. }) => false,
            Err(TransactError::NotConnected | TransactError::OutcomeUnknown) => false,
            Err(error) => return Err(error).context("cannot change the switch's database"),
        };
        if !(is_taken && is_whole) {
            *self = Self::connect(&self.remote, PATIENCE).await?;
        }
        Ok(is_taken)
    }

    /// Waits until ovs-vswitchd has acted on all that the database holds now.
    pub(super) async fn applied(&self) {
        let counter = |column: &str| {
            let read = |replica: &Replica| replica.rows(ROOT).next()?.1.get(column)?.as_integer();
            self.client.read(read)
        };
        let (mut updates, wanted) = (self.client.updates(), counter("next_cfg"));
        while counter("cur_cfg") < wanted && updates.changed().await.is_ok() {}
    }
}
