//! A set of changes to scopes, as the caller hands it over.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::validity;
use crate::bridge::Config;
use crate::model::{Contents, Error, Ownership, Place};

/// New contents for some scopes. Empty contents remove a scope. Those of its parts that are not
/// listed go with it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub(crate) scopes: BTreeMap<Arc<str>, Contents>,
    /// Every other scope whose name starts with one of these is removed.
    pub(crate) removed_prefixes: Vec<Arc<str>>,
    /// Whether the switch refusing one scope's change takes back the others' too.
    pub(crate) all_or_nothing: bool,
    /// Whether what the switch refuses is held and tried again, rather than taken back.
    pub(crate) hold_refused: bool,
    /// Whether a deletion limit takes it back all the same.
    pub(crate) within_limits: bool,
    /// Whether more will come for these scopes, which may already be on the switch.
    pub(crate) incomplete: bool,
}

impl Batch {
    /// Refuses what no switch could take, or what is not the owner's to write.
    pub(crate) fn check(&self, config: &Config) -> Result<(), Error> {
        let mut scopes = self.scopes.iter();
        match scopes.find_map(|(scope, it)| validity::first_fault(scope, it, config)) {
            Some(fault) => Err(Error::Refused(vec![fault])),
            None => Ok(()),
        }
    }

    /// Gives the owner's cookie to flows that have none, and refuses those with another owner's.
    pub(crate) fn stamp(&mut self, ownership: Ownership) -> Result<(), Error> {
        let Some(range) = ownership.range else {
            return Ok(());
        };
        for (scope, contents) in &mut self.scopes {
            for tunnel in contents
                .extras
                .iter_mut()
                .flat_map(|extras| &mut extras.tunnels)
            {
                if tunnel.owner.get() == 0 {
                    tunnel.owner = range.value();
                }
            }
            for flow in &mut contents.flows {
                let cookie = flow.view().cookie();
                if cookie.get() == 0 {
                    flow.set_cookie(range.value());
                } else if !ownership.covers(cookie) {
                    let place = Place {
                        scope: scope.clone(),
                        line: flow.line(),
                    };
                    return Err(Error::ForeignCookie {
                        place,
                        cookie,
                        range,
                    });
                }
            }
        }
        Ok(())
    }
}
