//! Reads the daemon's files again and again, and refuses those that look half-written.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use ofproto::Cookie;

use crate::cli::Run;
use crate::input::{self, Extent, Input, Watcher};

pub struct Files {
    paths: Vec<PathBuf>,
    /// Standard input and pipes can be read only once.
    read_once: Vec<Input>,
    allow_empty: bool,
    overlay_cookie: Cookie,
    pub watcher: Watcher,
    /// The files that had contents when they last parsed.
    extents: BTreeMap<String, Extent>,
}

impl Files {
    pub async fn open(args: &Run) -> Result<(Self, Vec<Input>)> {
        let (once, paths): (Vec<PathBuf>, Vec<PathBuf>) = args
            .files
            .paths
            .iter()
            .cloned()
            .partition(|path| input::is_stream(path));
        let overlay_cookie = args.ownership.overlay_cookie();
        let mut files = Self {
            read_once: load(once, overlay_cookie).await?,
            watcher: Watcher::new(&paths),
            paths,
            allow_empty: args.ownership.allow_empty,
            overlay_cookie,
            extents: BTreeMap::new(),
        };
        let inputs = load(files.paths.clone(), overlay_cookie).await?;
        files.accept(inputs).map(|inputs| (files, inputs))
    }

    /// Gives nothing if the files changed meanwhile, and so may be a mixture. The watcher will
    /// ask again.
    pub async fn read(&mut self) -> Result<Option<Vec<Input>>> {
        self.watcher.mark_loaded();
        let inputs = load(self.paths.clone(), self.overlay_cookie).await;
        if self.watcher.is_stale() {
            Ok(None)
        } else {
            self.accept(inputs?).map(Some)
        }
    }

    fn accept(&mut self, mut inputs: Vec<Input>) -> Result<Vec<Input>> {
        inputs
            .iter()
            .try_for_each(|input| self.check_whole(input))?;
        let filled = inputs.iter().filter(|input| !input.contents.is_empty());
        self.extents = filled
            .map(|input| (input.name.clone(), input.extent))
            .collect();
        inputs.extend(self.read_once.iter().cloned());
        Ok(inputs)
    }

    /// A file that was cut off can still parse, and would then delete or change flows.
    fn check_whole(&self, input: &Input) -> Result<()> {
        let (name, now) = (&input.name, input.extent);
        let Some(before) = self.extents.get(name) else {
            return Ok(());
        };
        if now.bytes == 0 && !self.allow_empty {
            bail!(
                "{name} is now empty, and may be half-written; if that is meant, put a comment in it"
            );
        }
        if (1..before.bytes).contains(&now.bytes)
            && before.ends_with_newline
            && !now.ends_with_newline
        {
            bail!(
                "{name} looks half-written: it is shorter and stops in mid-line; if it is whole, end it with a newline"
            );
        }
        Ok(())
    }
}

/// Parsing happens off the driver's thread, so that repairs and echoes go on meanwhile.
async fn load(paths: Vec<PathBuf>, overlay_cookie: Cookie) -> Result<Vec<Input>> {
    Ok(tokio::task::spawn_blocking(move || input::load(&paths, overlay_cookie)).await??)
}
