//! Transactions.

mod operation;
mod reply;

use bytes::BytesMut;
pub use operation::{Mutation, Operation};
pub(crate) use reply::read_reply;
pub use reply::{Outcome, TransactError};
use serde::ser::{Serialize, SerializeSeq, Serializer};

use crate::error::abridged;
use crate::{Atom, Values, rpc};

/// Operations that the server performs in order, all or none.
///
/// ```
/// use ovsdb_proto::{Condition, Mutation, Operation, Transaction, Values};
///
/// let bridge = [Condition::equal("name", "br0")];
/// let named = Values::new().set("name", "eth0");
///
/// let mut tx = Transaction::new();
/// // Without this, a missing bridge would not be an error.
/// tx.push(Operation::require_some("Bridge", bridge.clone()));
/// let interface = tx.insert("Interface", named.clone());
/// let port = tx.insert("Port", named.set("interfaces", interface));
/// tx.push(Operation::mutate("Bridge", bridge, [Mutation::insert("ports", port)]));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transaction {
    operations: Vec<Operation>,
}

impl Transaction {
    /// A transaction with no operations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an operation, and returns the index that its outcome or error will have.
    pub fn push(&mut self, operation: Operation) -> usize {
        self.operations.push(operation);
        self.operations.len() - 1
    }

    /// Adds an insert, and returns a reference to the new row for use in other operations.
    pub fn insert(&mut self, table: impl Into<String>, values: Values) -> Atom {
        let name = format!("_row{}", self.operations.len());
        self.push(Operation::insert_named(table, &name, values));
        Atom::NamedUuid(name.into())
    }

    /// Whether it has no operations.
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    pub(crate) fn encode(
        &self,
        id: u64,
        database: &str,
        out: &mut BytesMut,
    ) -> Result<(), TransactError> {
        rpc::encode_call(id, "transact", Params(database, &self.operations), out).map_err(|error| {
            // The database's name is not at fault, or its schema could not have been requested.
            let unsendable = |operation| rpc::encode(operation, &mut BytesMut::new()).is_err();
            let index = self.operations.iter().position(unsendable).unwrap_or(0);
            let operation = self.operations.get(index).map(abridged);
            TransactError::Unsendable {
                index,
                operation: operation.unwrap_or_default(),
                error,
            }
        })
    }
}

impl FromIterator<Operation> for Transaction {
    fn from_iter<I: IntoIterator<Item = Operation>>(operations: I) -> Self {
        Self {
            operations: operations.into_iter().collect(),
        }
    }
}

struct Params<'a>(&'a str, &'a [Operation]);

impl Serialize for Params<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut params = serializer.serialize_seq(None)?;
        params.serialize_element(self.0)?;
        for operation in self.1 {
            params.serialize_element(operation)?;
        }
        params.end()
    }
}
