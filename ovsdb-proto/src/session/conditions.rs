//! Changes to the rows that a running monitor selects.
//!
//! A change joins the monitor only once a server has accepted it. So a bad one fails alone, and a
//! new connection can resume under the conditions that the replica was built with.

use std::collections::BTreeMap;

use bytes::BytesMut;
use serde::Serialize;

use crate::{Condition, EncodeError, rpc};

/// A change that no server has answered yet.
#[derive(Debug)]
pub(super) struct ConditionChange {
    pub(super) table: String,
    pub(super) conditions: Vec<Condition>,
}

impl ConditionChange {
    pub(super) fn encode(
        &self,
        request: u64,
        monitor: u64,
        out: &mut BytesMut,
    ) -> Result<(), EncodeError> {
        #[derive(Serialize)]
        struct Where<'a> {
            r#where: &'a [Condition],
        }
        let r#where = &self.conditions;
        let tables = BTreeMap::from([(&self.table, [Where { r#where }])]);
        let params = (monitor, monitor, tables);
        rpc::encode_call(request, "monitor_cond_change", params, out)
    }
}
