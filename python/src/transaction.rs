//! Changes that are parsed one by one, and submitted together.

use std::sync::Mutex;

use flow_programmer::Contents;
use flow_programmer::ofproto::Ruleset;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::programmer::Programmer;
use crate::revisions::Revision;
use crate::{convert, lock};

enum Change {
    Replace(String, Contents),
    RemovePrefix(String),
}

/// The changes so far, in order. The library's own transaction borrows its programmer, so Python
/// cannot hold one.
#[pyclass(frozen, module = "flow_sync._native")]
#[derive(Default)]
pub struct Transaction(Mutex<Vec<Change>>);

#[pymethods]
impl Transaction {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn replace(
        &self,
        py: Python<'_>,
        programmer: &Programmer,
        scope: &str,
        flows: &str,
    ) -> PyResult<()> {
        let scope = checked(scope)?;
        let rules = py.detach(|| {
            flows
                .parse()
                .inspect(|it: &Ruleset| programmer.announce(it.flows()))
        });
        let rules = rules.map_err(|it| convert::parse_error(&scope, &it))?;
        lock(&self.0).push(Change::Replace(scope, rules.into()));
        Ok(())
    }

    fn remove_prefix(&self, prefix: &str) -> PyResult<()> {
        lock(&self.0).push(Change::RemovePrefix(checked(prefix)?));
        Ok(())
    }

    fn submit(
        &self,
        py: Python<'_>,
        programmer: &Programmer,
        all_or_nothing: bool,
    ) -> PyResult<Revision> {
        let changes = std::mem::take(&mut *lock(&self.0));
        py.detach(|| {
            programmer.submit(|bridge| {
                let mut transaction = bridge.transaction();
                if all_or_nothing {
                    transaction.all_or_nothing();
                }
                for change in changes {
                    match change {
                        Change::Replace(scope, contents) => transaction.replace(scope, contents),
                        Change::RemovePrefix(prefix) => transaction.remove_prefix(prefix),
                    };
                }
                transaction.submit()
            })
        })
    }
}

/// The library keeps NUL for names of its own.
fn checked(scope: &str) -> PyResult<String> {
    if scope.contains('\0') {
        return Err(PyValueError::new_err("a scope's name cannot contain NUL"));
    }
    Ok(scope.to_owned())
}
