//! Reads the daemon's files at the start and on each reload, and refuses those that look half-written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use flow_programmer::Programmer;
use ofproto::Cookie;
use tokio::task::spawn_blocking;

use crate::cli::Run;
use crate::input::{self, FileEnd, Input, Memory, Watcher};

pub struct Files {
    paths: Vec<PathBuf>,
    /// Standard input and pipes can be read only once.
    read_once: Vec<Input>,
    allow_empty: bool,
    overlay_cookie: Cookie,
    pub watcher: Watcher,
    memory: Arc<Memory>,
    /// The last reading that the switch accepted.
    in_force: u64,
    /// How each file ended when it last parsed, unless it held nothing.
    ends: BTreeMap<String, FileEnd>,
}

impl Files {
    /// The inner error is one that a later reading may not have.
    pub async fn open(args: &Run, bridge: &Programmer) -> Result<(Self, Result<Vec<Input>>)> {
        let paths = args.files.paths.iter().cloned();
        let (once, paths): (Vec<_>, Vec<_>) = paths.partition(|path| input::is_stream(path));
        let overlay_cookie = args.ownership.overlay_cookie();
        let read_once = spawn_blocking(move || input::load(&once, overlay_cookie));
        let mut files = Self {
            read_once: read_once.await??,
            watcher: Watcher::new(&paths),
            paths,
            allow_empty: args.ownership.allow_empty,
            overlay_cookie,
            memory: Arc::default(),
            in_force: 0,
            ends: BTreeMap::new(),
        };
        let loaded = files.load().await;
        // A loss of power can leave a file empty, and only the state folder knows that it was not.
        if loaded
            .iter()
            .flat_map(|it| &it.0)
            .any(|input| input.end.bytes == 0)
        {
            let names = bridge.last_good().await?.into_iter().map(|(name, _)| name);
            files
                .ends
                .extend(names.map(|name| (name, FileEnd::default())));
        }
        let inputs = loaded.and_then(|loaded| files.accept(loaded));
        Ok((files, inputs))
    }

    /// Gives nothing if the files changed while they were read, because the result could mix two
    /// versions. The watcher then reports that change.
    pub async fn read(&mut self) -> Result<Option<Vec<Input>>> {
        let loaded = self.load().await;
        if self.watcher.is_stale().await {
            Ok(None)
        } else {
            self.accept(loaded?).map(Some)
        }
    }

    /// Numbers the last reading that gave files.
    pub fn reading(&self) -> u64 {
        self.memory.reloads()
    }

    /// The switch has accepted the files of this reading, so later ones need only what has changed.
    pub fn note_in_force(&mut self, reading: u64) {
        self.in_force = reading;
    }

    /// Parsing happens off the driver's thread, so that repairs and echoes go on meanwhile.
    async fn load(&mut self) -> Result<(Vec<Input>, Memory)> {
        let (is_requested, before) = (self.watcher.is_reload_requested(), self.watcher.loaded());
        self.watcher.mark_loaded_aside().await;
        // Whoever asks for a reload of files that look the same may know better.
        let is_forced = is_requested && before == self.watcher.loaded();
        let (memory, paths) = (self.memory.clone(), self.paths.clone());
        let (cookie, in_force) = (
            self.overlay_cookie,
            if is_forced { 0 } else { self.in_force },
        );
        Ok(spawn_blocking(move || memory.reload(&paths, cookie, in_force)).await??)
    }

    fn accept(&mut self, (mut inputs, memory): (Vec<Input>, Memory)) -> Result<Vec<Input>> {
        for input in &inputs {
            self.check_whole(input)?;
        }
        let is_filled = |input: &&Input| match input.is_unchanged() {
            true => self.ends.contains_key(&input.name),
            false => !input.contents.is_empty(),
        };
        let filled = inputs.iter().filter(is_filled);
        self.ends = filled
            .map(|input| (input.name.clone(), input.end))
            .collect();
        inputs.extend(self.read_once.iter().map(
            match self.in_force == 0 || memory.has_read_all() {
                true => Input::clone,
                false => Input::as_unchanged,
            },
        ));
        self.memory = Arc::new(memory);
        Ok(inputs)
    }

    fn check_whole(&self, input: &Input) -> Result<()> {
        match self.ends.get(&input.name) {
            Some(&before) if input.end.bytes > 0 || !self.allow_empty => {
                input.end.check_whole(&input.name, before)
            }
            _ => Ok(()),
        }
    }
}
