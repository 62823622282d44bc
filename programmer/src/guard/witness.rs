//! What OVSDB says about flushes. Each one that the switch makes while it runs follows a change of
//! the bridge's controllers, its fail mode or `flow-restore-wait`.

use std::time::{Duration, Instant};

use crate::vswitch::BridgeRecord;

/// A change that has led to no flush after this long is not going to.
const EFFECT_WITHIN: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct FlushWitness {
    /// The settings as last seen, and how often they had changed by then.
    settings: Option<String>,
    changes: Option<u64>,
    /// How many changes no flush has been seen for, and when the last one came.
    unexplained: Option<(u64, Instant)>,
    /// It is unknown while OVSDB does not have the bridge.
    adds_default_flow: Option<bool>,
    is_blind: bool,
}

impl FlushWitness {
    /// `settings` are those that an earlier process saw last.
    pub(super) fn new(settings: Option<String>) -> Self {
        Self {
            settings,
            ..Self::default()
        }
    }

    pub(super) fn note(&mut self, row: Option<&BridgeRecord>, database_lost: bool, now: Instant) {
        self.adds_default_flow = row.map(|row| !row.secure && !row.has_controller);
        // A standalone bridge flushes itself when it loses touch with its controllers.
        self.is_blind = database_lost || row.is_none_or(|row| !row.secure && row.has_controller);
        let Some(row) = row else {
            return;
        };
        let earlier = self.settings.replace(row.flush_settings.clone());
        let differs = earlier.is_some_and(|it| it != row.flush_settings);
        let counted = self.changes.replace(row.flush_settings_changes);
        let counted = counted.map_or(0, |it| row.flush_settings_changes.saturating_sub(it));
        let new = counted.max(differs.into());
        if new > 0 {
            let waiting = self.unexplained.map_or(0, |(count, _)| count);
            self.unexplained = Some((waiting + new, now));
        }
    }

    pub(super) fn expects_flush(&self) -> bool {
        self.unexplained.is_some()
    }

    /// Whether the bridge gives itself a NORMAL flow after a loss.
    pub(super) fn adds_default_flow(&self) -> Option<bool> {
        self.adds_default_flow
    }

    /// Whether the switch could flush the bridge without our hearing of a change.
    pub(super) fn is_blind(&self) -> bool {
        self.is_blind
    }

    /// The bridge has been wiped. Returns whether a change explains that.
    pub(super) fn explain_wipe(&mut self) -> bool {
        let Some((count, at)) = self.unexplained.take() else {
            return false;
        };
        self.unexplained = (count > 1).then_some((count - 1, at));
        true
    }

    /// All that the switch did until this time is known.
    pub(super) fn note_verified(&mut self, verified: Instant) {
        (self.unexplained).take_if(|&mut (_, at)| at + EFFECT_WITHIN <= verified);
    }

    /// The settings, unless a flush that they caused may be yet to show.
    pub(super) fn settled(&self) -> Option<&String> {
        self.settings.as_ref().filter(|_| !self.expects_flush())
    }
}
