//! The findings that the user has silenced, with comments or with `--allow`.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail};

use super::kind::Kind;
use super::pipeline::Place;
use crate::input::Directive;

pub struct Allowed {
    everywhere: Vec<Kind>,
    at: HashSet<(Place, Kind)>,
}

impl Allowed {
    pub fn everywhere(kinds: &[String]) -> Result<Self> {
        let kinds: Result<Vec<Kind>> = kinds.iter().map(|it| it.parse()).collect();
        Ok(Self {
            everywhere: kinds.map_err(|error| anyhow!("--allow: {error}"))?,
            at: HashSet::new(),
        })
    }

    pub fn add_directives(&mut self, file: usize, name: &str, all: &[Directive]) -> Result<()> {
        for directive in all {
            let kinds = parse(&directive.text)
                .map_err(|error| anyhow!("{name}:{}: {error}", directive.line))?;
            let line = Some(directive.subject);
            let place = Place { file, line };
            self.at.extend(kinds.into_iter().map(|kind| (place, kind)));
        }
        Ok(())
    }

    pub fn contains(&self, place: Place, kind: Kind) -> bool {
        self.everywhere.contains(&kind) || self.at.contains(&(place, kind))
    }
}

/// Reads `allow KIND, KIND`. A reason may follow, after `--`, a colon or an opening bracket.
fn parse(text: &str) -> Result<Vec<Kind>> {
    let ends = ["--", ":", "("].iter().filter_map(|it| text.find(it));
    let words = text[..ends.min().unwrap_or(text.len())].split([',', ' ', '\t']);
    let words: Vec<&str> = words.filter(|it| !it.is_empty()).collect();
    let ["allow", first, rest @ ..] = &words[..] else {
        bail!("this `lint:` comment allows nothing; write it as `# lint: allow shadowed`");
    };
    let mut kinds = vec![first.parse()?];
    for word in rest {
        let hint = |error| anyhow!("{error}, and put `--` before a reason");
        kinds.push(word.parse().map_err(hint)?);
    }
    Ok(kinds)
}
