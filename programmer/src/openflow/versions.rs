//! Which versions of OpenFlow each end speaks, and which of them a connection uses.

use ofproto::Version;
use ofproto::message::Hello;

use super::Fault;

/// A set of versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Versions(u8);

impl Versions {
    pub(crate) fn all() -> Self {
        Version::ALL.iter().copied().collect()
    }

    pub(crate) fn contains(self, version: Version) -> bool {
        self.0 & 1 << version.wire() != 0
    }

    /// Those that have bundles, and so can carry a sync. Oldest first.
    pub(crate) fn with_bundles(self) -> impl Iterator<Item = Version> {
        let all = Version::ALL.iter().copied();
        all.filter(move |&it| it >= Version::V1_3 && self.contains(it))
    }

    /// Those with bundles, as in "1.3 or 1.5".
    pub(super) fn numbers(self) -> String {
        self.list(|it| format!("1.{}", it.wire() - 1))
    }

    /// The same, as in "OpenFlow13 or OpenFlow15".
    pub(super) fn names(self) -> String {
        self.list(|it| it.to_string())
    }

    fn list(self, word: impl Fn(Version) -> String) -> String {
        let words: Vec<String> = self.with_bundles().map(word).collect();
        let commas = words.len().saturating_sub(2);
        words.join(" or ").replacen(" or", ",", commas)
    }
}

impl FromIterator<Version> for Versions {
    fn from_iter<I: IntoIterator<Item = Version>>(versions: I) -> Self {
        Self((versions.into_iter()).fold(0, |bits, it| bits | 1 << it.wire()))
    }
}

/// What the hellos have settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Agreement {
    /// The highest version in common, which the connection speaks.
    pub(crate) version: Version,
    /// What the switch speaks, and so what other programs may write in.
    pub(crate) switch: Versions,
    /// What both ends speak.
    pub(crate) common: Versions,
}

impl Agreement {
    /// Whether a message to us about groups may have a wrapped length in its midst. OpenFlow 1.0
    /// and 1.5 can grow a group past one message, and only 1.5 can speak of a part of the groups.
    pub(super) fn may_garble_groups(self) -> bool {
        let can_insert = [Version::V1_0, Version::V1_5].map(|it| self.switch.contains(it));
        self.version < Version::V1_5 && can_insert != [false; 2]
    }

    /// No message confirms the version, so each end works it out from the other's hello.
    pub(super) fn reach(ours: Versions, theirs: &Hello<'_>) -> Result<Self, Fault> {
        let switch: Versions = theirs.versions().filter_map(Version::from_wire).collect();
        let common = Versions(ours.0 & switch.0);
        Ok(Self {
            version: common.with_bundles().last().ok_or(Fault::Version(ours))?,
            switch,
            common,
        })
    }
}
