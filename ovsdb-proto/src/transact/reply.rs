//! What became of a transaction.

use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Transaction;
use super::operation::{Kind, Operation};
use crate::layout::Layout;
use crate::row::RowSeed;
use crate::schema::{AtomicType, Schema};
use crate::value::AtomSeed;
use crate::{DecodeError, EncodeError, Row, ServerError, rpc};

/// The result of one operation in a transaction that committed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The new row's UUID.
    Inserted(Uuid),
    /// The rows that a select found.
    Selected(Vec<Row>),
    /// How many rows an update, mutate or delete matched. Zero is no error to the server.
    Matched(u64),
    /// The operation has no result.
    Done,
}

/// Why a transaction failed. Except after [`OutcomeUnknown`](Self::OutcomeUnknown), it changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransactError {
    /// An operation failed.
    #[error("operation {index} ({operation}) failed: {error}")]
    #[non_exhaustive]
    Operation {
        /// Its place in the transaction, from 0.
        index: usize,
        /// Its kind and table.
        operation: String,
        /// The server's reason.
        error: ServerError,
    },
    /// Every operation succeeded but the whole did not, as with a duplicate name or a dangling
    /// reference.
    #[error("the transaction could not be committed: {0}")]
    Commit(ServerError),
    /// The server refused the request without trying its operations.
    #[error("the server refused the transaction: {0}")]
    Refused(ServerError),
    /// An operation holds a value that OVSDB cannot carry, so nothing was sent.
    #[error("operation {index} ({operation}) cannot be sent: {error}")]
    #[non_exhaustive]
    Unsendable {
        /// Its place in the transaction, from 0.
        index: usize,
        /// Its kind and table.
        operation: String,
        /// What is wrong with the value.
        error: EncodeError,
    },
    /// The replica is not in sync with a server, so nothing was sent.
    #[error("not connected to the database; the transaction was not sent")]
    NotConnected,
    /// No verdict arrived, so it may have committed. Look at the replica once that is in sync.
    #[error("outcome unknown: the transaction was cut off, and may or may not have been committed")]
    OutcomeUnknown,
}

#[derive(Deserialize)]
struct Members<'a> {
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    uuid: Option<&'a RawValue>,
    rows: Option<Vec<&'a RawValue>>,
    count: Option<u64>,
}

impl Transaction {
    /// Reads the server's verdict. The outer error means that the reply makes no sense.
    pub(crate) fn verdict(
        &self,
        schema: &Schema,
        reply: Result<&RawValue, &RawValue>,
    ) -> Result<Result<Vec<Outcome>, TransactError>, DecodeError> {
        let elements: Vec<Option<&RawValue>> = match reply.map_err(ServerError::from_json) {
            Ok(result) => rpc::parse(result.get())?,
            // A cluster may still commit what it was told to cancel.
            Err(error) if error.kind() == "canceled" => {
                return Ok(Err(TransactError::OutcomeUnknown));
            }
            Err(error) => return Ok(Err(TransactError::Refused(error))),
        };
        let mut results = Vec::with_capacity(elements.len());
        for (index, element) in elements.into_iter().enumerate() {
            let Some(element) = element else { continue };
            let members: Members = rpc::parse(element.get())?;
            if members.error.is_some() {
                let error = ServerError::from_json(element);
                return Ok(Err(if index < self.operations.len() {
                    TransactError::Operation {
                        index,
                        operation: self.describe(index),
                        error,
                    }
                } else {
                    TransactError::Commit(error)
                }));
            }
            results.push(members);
        }
        if results.len() != self.operations.len() {
            let (got, sent) = (results.len(), self.operations.len());
            return Err(DecodeError::new(format!(
                "{got} results for {sent} operations"
            )));
        }
        let outcomes = self
            .operations
            .iter()
            .zip(results)
            .map(|(operation, members)| {
                members
                    .outcome(operation, schema)
                    .ok_or_else(|| DecodeError::new(format!("an invalid result for {operation}")))
            });
        outcomes.collect::<Result<_, _>>().map(Ok)
    }
}

impl Members<'_> {
    fn outcome(self, operation: &Operation, schema: &Schema) -> Option<Outcome> {
        Some(match &operation.0 {
            Kind::Insert { .. } => Outcome::Inserted(
                AtomSeed(AtomicType::Uuid)
                    .deserialize(self.uuid?)
                    .ok()?
                    .as_uuid()?,
            ),
            Kind::Select { target, columns } => {
                let layout = Layout::new(schema.table(&target.table)?, |name| {
                    columns
                        .as_ref()
                        .is_none_or(|columns| columns.iter().any(|column| column == name))
                });
                let rows = self
                    .rows?
                    .into_iter()
                    .map(|row| RowSeed::Whole(&layout).deserialize(row).ok());
                Outcome::Selected(rows.collect::<Option<_>>()?)
            }
            Kind::Update { .. } | Kind::Mutate { .. } | Kind::Delete(_) => {
                Outcome::Matched(self.count?)
            }
            _ => Outcome::Done,
        })
    }
}
