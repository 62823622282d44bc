//! What a daemon remembers of its files, so that a reload costs only what has changed.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ofproto::Cookie;

use super::fingerprint::Stamp;
use super::flow_file::Extra;
use super::limits::Usage;
use super::line_cache::{Finder, LineCache};
use super::loading::Loading;
use super::{Input, InputError, Kind};

/// One file as it was last parsed.
struct Reading {
    /// The number of the reload that parsed it.
    reload: u64,
    /// `None` if the file could change again and keep its stamp.
    stamp: Option<Stamp>,
    kind: Kind,
    unchanged: Input,
    /// The files' usage before and after it.
    usage: [Usage; 2],
    lines: LineCache,
}

#[derive(Default)]
pub struct Memory {
    /// How many reloads it has been through.
    reloads: u64,
    /// By name.
    files: HashMap<String, Arc<Reading>>,
}

impl Memory {
    pub fn reloads(&self) -> u64 {
        self.reloads
    }

    /// As [`load`](super::load), but leaves unchanged what the reloads up to `in_force` have read.
    /// Also returns the memory for the next reload.
    pub fn reload(
        &self,
        arguments: &[PathBuf],
        overlay_cookie: Cookie,
        in_force: u64,
    ) -> Result<(Vec<Input>, Self), InputError> {
        let (inputs, mut next) = self.read(arguments, overlay_cookie, in_force)?;
        if !next.affects_unchanged(self) {
            return Ok((inputs, next));
        }
        drop(inputs);
        next.reloads = self.reloads;
        next.read(arguments, overlay_cookie, 0)
    }

    /// Whether every file had to be read in the last reload.
    pub fn has_read_all(&self) -> bool {
        self.files.values().all(|it| it.reload == self.reloads)
    }

    /// Overlays are checked against each other, and flows against the TLV mappings.
    fn affects_unchanged(&self, earlier: &Self) -> bool {
        let kinds = |is_new: bool| {
            let files = self
                .files
                .values()
                .filter(move |it| (it.reload == self.reloads) == is_new);
            files.map(|it| it.kind)
        };
        let has_lost_mappings = earlier.files.iter().any(|(name, before)| {
            let is_kept = self
                .files
                .get(name)
                .is_some_and(|it| Arc::ptr_eq(it, before));
            before.kind == Kind::Mappings && !is_kept
        });
        let has_overlay = |is_new: bool| kinds(is_new).any(|it| it == Kind::Overlay);
        !self.has_read_all()
            && (has_lost_mappings
                || kinds(true).any(|it| it == Kind::Mappings)
                || has_overlay(true) && has_overlay(false))
    }

    fn read(
        &self,
        arguments: &[PathBuf],
        overlay_cookie: Cookie,
        in_force: u64,
    ) -> Result<(Vec<Input>, Self), InputError> {
        let mut next = Self {
            reloads: self.reloads + 1,
            files: HashMap::new(),
        };
        let inputs = Loading::new(overlay_cookie).each(arguments, |loading, path, name| {
            let (earlier, stamp) = (self.files.get(&name), settled_stamp(path));
            let is_in_force = |it: &&Arc<Reading>| it.reload <= in_force && it.stamp == stamp;
            if let Some(known) = earlier.filter(is_in_force).filter(|_| stamp.is_some()) {
                loading.usage.add_again(&name, known.usage)?;
                next.files.insert(name, known.clone());
                return Ok(known.unchanged.clone());
            }
            let known = earlier.map_or(&[][..], |it| &it.lines);
            let (mut lines, before) = (LineCache::with_capacity(known.len()), loading.usage);
            let extra = Extra::Cache(Finder::new(known), &mut lines);
            let input = loading.read(path, name.clone(), extra)?;
            lines.shrink_to_fit();
            let reading = Reading {
                reload: next.reloads,
                stamp,
                kind: input.kind,
                unchanged: input.as_unchanged(),
                usage: [before, loading.usage],
                lines,
            };
            next.files.insert(name, Arc::new(reading));
            Ok(input)
        })?;
        Ok((inputs, next))
    }
}

/// Opening the file makes a network file system ask its server.
fn settled_stamp(path: &Path) -> Option<Stamp> {
    let metadata = File::open(path).and_then(|it| it.metadata()).ok()?;
    Some(Stamp::of(&metadata)).filter(Stamp::is_settled)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use ovs_sandbox::wait_until;

    use super::*;

    #[test]
    fn only_a_file_that_is_in_force_and_has_not_changed_is_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            fs::write(&path, text).unwrap();
            wait_until("the clock", || settled_stamp(&path).is_some()).unwrap();
        };
        let mut memory = Memory::default();
        let mut reload = |in_force: u64| {
            let inputs;
            let arguments = [folder.path().to_owned()];
            (inputs, memory) = memory
                .reload(&arguments, Cookie::default(), in_force)
                .unwrap();
            Vec::from_iter(inputs.iter().map(Input::is_unchanged))
        };
        write("a", "table=1,actions=drop\n");
        write("b", "table=2,actions=drop\n");
        assert_eq!(reload(0), [false, false]);
        assert_eq!(reload(1), [true, true]);
        write("b", "table=3,actions=drop\n");
        assert_eq!(reload(2), [true, false]);
        assert_eq!(reload(2), [true, false], "the last reload was refused");
        write("b", "{class=1,type=1,len=4}->tun_metadata0\n");
        assert_eq!(reload(4), [false, false]);
        write("b", "table=3,actions=drop\n");
        assert_eq!(reload(5), [false, false]);
    }
}
