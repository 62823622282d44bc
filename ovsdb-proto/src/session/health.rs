//! Judges a server by what its `_Server` database says of ours.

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
    new: Option<Report>,
}

#[derive(Deserialize)]
struct Report {
    name: String,
    connected: bool,
    leader: bool,
    /// This and the index are empty sets outside a cluster.
    cid: Value,
    index: Value,
}

impl Health {
    /// A plain monitor repeats whole rows, so each update can be judged alone.
    pub(super) fn request(id: u64, out: &mut BytesMut) -> Result<(), EncodeError> {
        let columns = ["name", "connected", "leader", "cid", "index"];
        let tables = json!({"Database": {"columns": columns}});
        rpc::encode_call(id, "monitor", (DATABASE, DATABASE, tables), out)
    }

    /// Whether a notification is from that monitor. The session's own has a number as its id.
    pub(super) fn is_addressed(params: &RawValue) -> bool {
        let first = params.get().strip_prefix('[');
        first.is_some_and(|first| first.trim_start().starts_with('"'))
    }

    pub(super) fn update(&mut self, database: &str, params: &RawValue) -> Result<(), SessionError> {
        let (IgnoredAny, tables) = rpc::parse(params.get())?;
        self.judge(database, tables)
    }

    pub(super) fn judge(&mut self, database: &str, tables: &RawValue) -> Result<(), SessionError> {
        let tables: BTreeMap<String, BTreeMap<String, RowUpdate>> = rpc::parse(tables.get())?;
        let rows = tables.into_values().flat_map(BTreeMap::into_values);
        let mut reports = rows.filter_map(|row| row.new);
        match reports.find(|report| report.name == database) {
            Some(report) => Ok(self.accept(&report)?),
            None => Ok(()),
        }
    }

    fn accept(&mut self, report: &Report) -> Result<(), UnfitError> {
        if !report.connected {
            return Err(UnfitError::CutOff);
        }
        if self.leader_only && !report.leader {
            return Err(UnfitError::NotLeader);
        }
        let cluster = report.cid[1].as_str().and_then(|id| id.parse().ok());
        let (Some(cluster), Some(index)) = (cluster, report.index.as_i64()) else {
            return Ok(());
        };
        // A cluster that was built anew counts from the start again.
        if self.cluster == Some(cluster) && index < self.highest_index {
            let seen = self.highest_index;
            return Err(UnfitError::Stale { index, seen });
        }
        (self.cluster, self.highest_index) = (Some(cluster), index);
        Ok(())
    }
}
