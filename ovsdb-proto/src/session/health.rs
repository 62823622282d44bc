//! Decides whether a server is fit to use, from the row for our database in its `_Server` database.

use std::collections::BTreeMap;

use bytes::BytesMut;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{SessionError, UnfitError};
use crate::{EncodeError, rpc};

const DATABASE: &str = "_Server";

/// What a session demands of a server, and what it has seen of the cluster.
#[derive(Debug, Default)]
pub(super) struct Health {
    pub(super) leader_only: bool,
    cluster: Option<Uuid>,
    highest_index: i64,
}

#[derive(Deserialize)]
struct RowUpdate {
    new: Option<DatabaseRow>,
}

#[derive(Deserialize)]
struct DatabaseRow {
    name: String,
    connected: bool,
    leader: bool,
    /// This and the index are empty sets outside a cluster.
    cid: Value,
    index: Value,
}

impl Health {
    /// Starts a monitor on `_Server`. A plain one repeats whole rows, so no earlier row is needed.
    pub(super) fn request(id: u64, out: &mut BytesMut) -> Result<(), EncodeError> {
        let columns = ["name", "connected", "leader", "cid", "index"];
        let tables = json!({"Database": {"columns": columns}});
        rpc::encode_call(id, "monitor", (DATABASE, DATABASE, tables), out)
    }

    /// Whether an update is from the `_Server` monitor, the only one whose id is a string.
    pub(super) fn is_health_update(params: &RawValue) -> bool {
        let first = params.get().strip_prefix('[');
        first.is_some_and(|first| first.trim_start().starts_with('"'))
    }

    pub(super) fn update(&mut self, database: &str, params: &RawValue) -> Result<(), SessionError> {
        let (IgnoredAny, tables) = rpc::parse(params.get())?;
        self.check(database, tables)
    }

    pub(super) fn check(&mut self, database: &str, tables: &RawValue) -> Result<(), SessionError> {
        let tables: BTreeMap<String, BTreeMap<String, RowUpdate>> = rpc::parse(tables.get())?;
        let updates = tables.into_values().flat_map(BTreeMap::into_values);
        let mut rows = updates.filter_map(|update| update.new);
        match rows.find(|row| row.name == database) {
            Some(row) => Ok(self.accept(&row)?),
            None => Ok(()),
        }
    }

    fn accept(&mut self, row: &DatabaseRow) -> Result<(), UnfitError> {
        if !row.connected {
            return Err(UnfitError::CutOff);
        }
        if self.leader_only && !row.leader {
            return Err(UnfitError::NotLeader);
        }
        let cluster = row.cid[1].as_str().and_then(|id| id.parse().ok());
        let (Some(cluster), Some(index)) = (cluster, row.index.as_i64()) else {
            return Ok(());
        };
        // A cluster that was built anew counts from the start again.
        if self.cluster == Some(cluster) && index < self.highest_index {
            let seen = self.highest_index;
            return Err(UnfitError::Stale { index, seen });
        }
        self.cluster = Some(cluster);
        self.highest_index = index;
        Ok(())
    }
}
