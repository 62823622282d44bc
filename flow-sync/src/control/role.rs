//! What a daemon does for its bridge, and which daemons cannot share one.

use std::fmt;

use flow_programmer::CookieRange;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Files,
    Cookies(CookieRange),
    Exclusive,
    Guard,
}

/// It prints as the verb and flags that give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    owner: Owner,
    observe: bool,
}

impl Role {
    pub fn new(owner: Owner, observe: bool) -> Self {
        Self { owner, observe }
    }

    pub fn observes(self) -> bool {
        self.observe
    }

    pub fn has_files(self) -> bool {
        self.owner != Owner::Guard
    }

    /// Its name in a socket's name and in metrics.
    pub fn tag(self) -> String {
        let owner = match self.owner {
            Owner::Files => "run".to_owned(),
            Owner::Cookies(range) => format!("cookie-{range}").replace('/', "-"),
            Owner::Exclusive => "exclusive".to_owned(),
            Owner::Guard => "guard".to_owned(),
        };
        match self.observe {
            true => format!("observe-{owner}"),
            false => owner,
        }
    }

    pub(super) fn from_tag(tag: &str) -> Option<Self> {
        let observed = tag.strip_prefix("observe-");
        let owner = match observed.unwrap_or(tag) {
            "run" => Owner::Files,
            "exclusive" => Owner::Exclusive,
            "guard" => Owner::Guard,
            other => Owner::Cookies(
                other
                    .strip_prefix("cookie-")?
                    .replace('-', "/")
                    .parse()
                    .ok()?,
            ),
        };
        Some(Self::new(owner, observed.is_some()))
    }

    /// Whether the two would undo each other's work, or want one socket.
    pub(super) fn excludes(self, other: Self) -> bool {
        match (self.owner, other.owner) {
            _ if self == other => true,
            _ if self.observe || other.observe => false,
            (Owner::Guard, _) | (_, Owner::Guard) => false,
            (Owner::Exclusive, _) | (_, Owner::Exclusive) => true,
            (Owner::Cookies(one), Owner::Cookies(other)) => {
                (one.value().get() ^ other.value().get()) & one.mask() & other.mask() == 0
            }
            _ => false,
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
            ("exclusive", "run", true),
            ("exclusive", "cookie-0x1", true),
            ("cookie-0x1200-0xff00", "cookie-0x1234", true),
            ("cookie-0x1-0xf", "cookie-0x20-0xf0", true),
            ("cookie-0x1200-0xff00", "cookie-0x1334", false),
            ("cookie-0x1", "run", false),
            ("guard", "exclusive", false),
            ("observe-exclusive", "exclusive", false),
        ] {
            let roles = [one, other].map(|tag| Role::from_tag(tag).unwrap());
            assert_eq!(roles.map(Role::tag), [one, other]);
            let both_ways = [roles[0].excludes(roles[1]), roles[1].excludes(roles[0])];
            assert_eq!(both_ways, [expected; 2], "{one} and {other}");
        }
    }
}
