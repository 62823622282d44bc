//! What we keep in the database while a hold lasts, as JSON under [`HOLD_MARK`](flow_programmer::HOLD_MARK).

use serde::{Deserialize, Serialize};

use super::daemons::Keepers;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(super) enum Mark {
    /// The flag is ours.
    Holding {
        /// The end waits for these, even if one is restarting.
        keepers: Keepers,
        may_demote: bool,
    },
    /// The flag is cleared, and these controllers have yet to be put back.
    Demoted { controllers: Vec<Original> },
    /// They are back, but a connection keeps the type that it began with.
    Reconnecting,
}

impl Mark {
    /// A mark that is not understood still says that the flag is ours, and must be cleared.
    pub(super) fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or(Self::Holding {
            keepers: Keepers::new(),
            may_demote: false,
        })
    }
}

/// A controller as it was before its demotion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Original {
    pub(super) row: String,
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
}
