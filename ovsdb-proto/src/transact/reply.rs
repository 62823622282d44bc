//! What became of a transaction.

use serde::Deserialize;
use serde::de::DeserializeSeed;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::Transaction;
use super::operation::{Kind, Operation};
use crate::budget::Budget;
use crate::error::abridged;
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
struct OperationResult<'a> {
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    uuid: Option<&'a RawValue>,
    rows: Option<Vec<&'a RawValue>>,
    count: Option<u64>,
}

/// Reads the server's reply to `transaction`. The outer error means that the reply is malformed.
pub(crate) fn read_reply(
    transaction: &Transaction,
    schema: &Schema,
    reply: Result<&RawValue, &RawValue>,
    budget: &Budget,
) -> Result<Result<Vec<Outcome>, TransactError>, DecodeError> {
    let elements: Vec<Option<&RawValue>> = match reply.map_err(ServerError::from_json) {
        Ok(result) => parse_lists(result.get(), budget)?,
        // A cluster may still commit what it was told to cancel.
        Err(error) if error.kind() == "canceled" => return Ok(Err(TransactError::OutcomeUnknown)),
        Err(error) => return Ok(Err(TransactError::Refused(error))),
    };
    let operations = &transaction.operations;
    let mut results = Vec::with_capacity(operations.len());
    for (index, element) in elements.into_iter().enumerate() {
        let Some(element) = element else { continue };
        let result: OperationResult = match operations.get(index) {
            Some(Operation(Kind::Select { .. })) => rpc::parse_large(element.get())?,
            _ => rpc::parse(element.get())?,
        };
        if result.error.is_some() {
            let error = ServerError::from_json(element);
            return Ok(Err(match operations.get(index) {
                Some(operation) => TransactError::Operation {
                    index,
                    operation: abridged(operation),
                    error,
                },
                None => TransactError::Commit(error),
            }));
        }
        if results.len() == operations.len() {
            return Err(DecodeError::new("more results than operations"));
        }
        results.push(result);
    }
    if results.len() != operations.len() {
        let message = format!(
            "{} results for {} operations",
            results.len(),
            operations.len()
        );
        return Err(DecodeError::new(message));
    }
    let outcomes = operations.iter().zip(results).map(|(operation, result)| {
        let invalid = || DecodeError::new(format!("an invalid result for {operation}"));
        result
            .outcome(operation, schema, budget)
            .ok_or_else(invalid)?
    });
    outcomes.collect::<Result<_, _>>().map(Ok)
}

/// Parses the array of results, after paying for it and for the lists of rows in it.
fn parse_lists<'a>(
    json: &'a str,
    budget: &Budget,
) -> Result<Vec<Option<&'a RawValue>>, DecodeError> {
    if !json.starts_with('[') {
        return rpc::parse(json);
    }
    let most_elements = memchr::memchr_iter(b',', json.as_bytes()).count();
    budget
        .spend::<serde_json::Error>(most_elements.saturating_mul(2 * size_of::<&RawValue>()))
        .map_err(DecodeError::new)?;
    rpc::parse_large(json)
}

impl OperationResult<'_> {
    /// Returns `None` if it is not a result for such an operation.
    fn outcome(
        self,
        operation: &Operation,
        schema: &Schema,
        budget: &Budget,
    ) -> Option<Result<Outcome, DecodeError>> {
        Some(Ok(match &operation.0 {
            Kind::Insert { .. } => {
                let uuid = AtomSeed(AtomicType::Uuid, budget)
                    .deserialize(self.uuid?)
                    .ok()?;
                Outcome::Inserted(uuid.as_uuid()?)
            }
            Kind::Select { target, columns } => {
                let is_selected = |name: &str| match columns {
                    Some(columns) => columns.iter().any(|column| column == name),
                    None => true,
                };
                let layout = Layout::new(schema.table(&target.table)?, is_selected);
                let read = |row| RowSeed::Whole(&layout, budget).deserialize(row);
                let rows: Result<_, _> = self.rows?.into_iter().map(read).collect();
                let invalid =
                    |error| DecodeError::new(format!("an invalid result for {operation}: {error}"));
                return Some(rows.map(Outcome::Selected).map_err(invalid));
            }
            Kind::Update { .. } | Kind::Mutate { .. } | Kind::Delete(_) => {
                Outcome::Matched(self.count?)
            }
            _ => Outcome::Done,
        }))
    }
}
