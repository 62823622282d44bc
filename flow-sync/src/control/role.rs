//! What a daemon does for its bridge, and which daemons cannot share one.

use std::fmt;

use flow_programmer::CookieRange;
use flow_programmer::overlay::DEFAULT_COOKIE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Files,
    Cookies(CookieRange),
    Exclusive,
    Guard,
    /// The integration bridge of an overlay whose tunnel bridge has a `run`.
    Overlay,
    /// `flow-sync host` itself. Each of its bridges has a daemon with one of the other roles.
    Host,
}

/// What a daemon owns, and whether it only observes. It prints as the daemon's verb and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    owner: Owner,
    observe: bool,
}

impl Role {
    pub const HOST: Self = Self {
        owner: Owner::Host,
        observe: false,
    };

    pub fn new(owner: Owner, observe: bool) -> Self {
        Self { owner, observe }
    }

    pub fn observes(self) -> bool {
        self.observe
    }

    pub fn has_files(self) -> bool {
        !matches!(self.owner, Owner::Guard | Owner::Host)
    }

    /// Its name in a socket's name and in metrics.
    pub fn tag(self) -> String {
        let owner = match self.owner {
            Owner::Files => "run".to_owned(),
            Owner::Cookies(range) => format!("run-cookie-{range}").replace('/', "-"),
            Owner::Exclusive => "run-exclusive".to_owned(),
            Owner::Guard => "guard".to_owned(),
            Owner::Overlay => "run-overlay".to_owned(),
            Owner::Host => "host".to_owned(),
        };
        let prefix = if self.observe { "observe-" } else { "" };
        format!("{prefix}{owner}")
    }

    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        let observed = tag.strip_prefix("observe-");
        let owner = match observed.unwrap_or(tag) {
            "run" => Owner::Files,
            "run-exclusive" => Owner::Exclusive,
            "guard" => Owner::Guard,
            "run-overlay" => Owner::Overlay,
            "host" => Owner::Host,
            other => {
                let range = other.strip_prefix("run-cookie-")?.replace('-', "/");
                Owner::Cookies(range.parse().ok()?)
            }
        };
        Some(Self::new(owner, observed.is_some()))
    }

    /// Whether the two would undo each other's work, or would need the same socket name.
    pub(super) fn excludes(self, other: Self) -> bool {
        match (self.owner, other.owner) {
            _ if self == other => true,
            _ if self.observe || other.observe => false,
            (Owner::Guard | Owner::Host, _) | (_, Owner::Guard | Owner::Host) => false,
            (Owner::Exclusive, _) | (_, Owner::Exclusive) => true,
            (Owner::Cookies(one), Owner::Cookies(other)) => {
                (one.value().get() ^ other.value().get()) & one.mask() & other.mask() == 0
            }
            // A reload can add an overlay to the files at any time, and that owns the default cookie.
            (_, Owner::Cookies(range)) | (Owner::Cookies(range), _) => {
                range.contains(DEFAULT_COOKIE)
            }
            (Owner::Files | Owner::Overlay, Owner::Files | Owner::Overlay) => false,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.owner {
            Owner::Files => f.write_str("run")?,
            Owner::Cookies(range) => write!(f, "run --cookie {range}")?,
            Owner::Exclusive => f.write_str("run --exclusive")?,
            Owner::Guard => f.write_str("guard")?,
            Owner::Overlay => f.write_str("run [host]")?,
            Owner::Host => f.write_str("host")?,
        }
        f.write_str(if self.observe { " --observe" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roles_exclude_each_other_when_their_flows_overlap() {
        for (one, other, expected) in [
            ("run", "run", true),
            ("guard", "guard", true),
            ("observe-run", "observe-run", true),
            ("run-exclusive", "run", true),
            ("run-exclusive", "run-cookie-0x1", true),
            ("run-cookie-0x1200-0xff00", "run-cookie-0x1234", true),
            ("run-cookie-0x1-0xf", "run-cookie-0x20-0xf0", true),
            ("run-cookie-0x1200-0xff00", "run-cookie-0x1334", false),
            ("run-cookie-0x1", "run", false),
            ("run-cookie-0x63-0xff", "run", true),
            ("run-overlay", "run-exclusive", true),
            ("run-overlay", "run", false),
            ("guard", "run-exclusive", false),
            ("observe-run-exclusive", "run-exclusive", false),
        ] {
            let roles = [one, other].map(|tag| Role::from_tag(tag).unwrap());
            assert_eq!(roles.map(Role::tag), [one, other]);
            let both_ways = [roles[0].excludes(roles[1]), roles[1].excludes(roles[0])];
            assert_eq!(both_ways, [expected; 2], "{one} and {other}");
        }
    }
}
