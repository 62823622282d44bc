//! The host's file: which bridges are run from files, and which are left alone.
//!
//! Its keys are the flags of `run` and `guard`, and become a command line for the same parser.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use flow_programmer::default_run_dir;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::commands::job::Job;

/// These are for the host's own command line.
const HOST_FLAGS: [&str; 5] = ["db", "no-db", "state-dir", "metrics-listen", "metrics-file"];
const PATH_FLAGS: [&str; 3] = ["private-key", "certificate", "ca-cert"];

/// What is wrong, and the bytes of the file that it concerns.
pub(super) type Fault = (Range<usize>, String);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Config {
    /// A bridge that is left alone has no settings.
    bridges: BTreeMap<String, Option<Settings>>,
}

/// How to keep a bridge. The default is to guard it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    files: Vec<PathBuf>,
    flags: Vec<OsString>,
}

impl Config {
    /// Relative paths start at `dir`.
    pub(super) fn parse(text: &str, dir: &Path) -> Result<Self, Fault> {
        let document = DeTable::parse(text)
            .map_err(|it| (it.span().unwrap_or_default(), it.message().to_owned()))?;
        let mut config = Self::default();
        for (key, value) in document.get_ref() {
            let DeValue::Table(bridges) = value.get_ref() else {
                return Err(fault(
                    key,
                    "each key belongs under a heading such as [bridges.br0]",
                ));
            };
            if key.get_ref() != "bridges" {
                return Err(fault(
                    key,
                    "unknown table; expected one such as [bridges.br0]",
                ));
            }
            for (name, table) in bridges {
                let DeValue::Table(table) = table.get_ref() else {
                    return Err(fault(name, "expected a table such as [bridges.br0]"));
                };
                if !is_bridge_name(name.get_ref()) {
                    return Err(fault(name, "no bridge can have this name"));
                }
                let settings = Settings::parse(name.span(), table, dir)?;
                config.bridges.insert(name.get_ref().to_string(), settings);
            }
        }
        Ok(config)
    }

    pub(super) fn settings(&self, bridge: &str) -> Option<Settings> {
        (self.bridges.get(bridge).cloned()).unwrap_or(Some(Settings::default()))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.bridges.keys()
    }
}

impl Settings {
    fn parse(
        heading: Range<usize>,
        table: &DeTable<'_>,
        dir: &Path,
    ) -> Result<Option<Self>, Fault> {
        let mut settings = Self::default();
        if let Some(files) = table.get("files") {
            let path = |it: &Spanned<DeValue<'_>>| match it.get_ref().as_str() {
                Some(path) if !path.is_empty() => Ok(dir.join(path)),
                _ => Err(fault(it, "expected a path in double quotes")),
            };
            settings.files = items(files).iter().map(path).collect::<Result<_, _>>()?;
            if settings.files.is_empty() {
                return Err(fault(
                    files,
                    "name at least one file, or leave this key out",
                ));
            }
        }
        let mut is_kept = true;
        for (key, value) in table {
            match (key.get_ref().as_ref(), value.get_ref().as_bool()) {
                ("files", _) => {}
                _ if value.get_ref().is_table() => {
                    let advice =
                        "unknown table; quote a name that has a dot, as in [bridges.\"br0.100\"]";
                    return Err(fault(key, advice));
                }
                ("guard", None) => return Err(fault(value, "expected true or false")),
                ("guard", Some(true)) if settings.has_files() => {
                    return Err(fault(key, "a bridge is guarded or has files, and not both"));
                }
                ("guard", Some(is_guarded)) => is_kept = is_guarded || settings.has_files(),
                _ => {
                    let flags = settings.flags_for(key, value, dir)?;
                    settings.flags.extend(flags);
                }
            }
        }
        settings
            .try_job("br0", Path::new("."))
            .map_err(|it| (heading, reason(&it)))?;
        Ok(is_kept.then_some(settings))
    }

    fn flags_for(
        &self,
        key: &Spanned<impl AsRef<str>>,
        value: &Spanned<DeValue<'_>>,
        dir: &Path,
    ) -> Result<Vec<OsString>, Fault> {
        let name = key.get_ref().as_ref().replace('_', "-");
        let Some(takes_value) = takes_value(self.verb(), &name) else {
            return Err(fault(key, &self.describe_unknown(&name)));
        };
        if !takes_value {
            let is_set = value.get_ref().as_bool();
            let is_set = is_set.ok_or_else(|| fault(value, "expected true or false"))?;
            return Ok(Vec::from_iter(is_set.then(|| format!("--{name}").into())));
        }
        let mut flags: Vec<OsString> = Vec::new();
        for item in items(value) {
            let mut flag = OsString::from(format!("--{name}="));
            match item.get_ref() {
                DeValue::String(path) if PATH_FLAGS.contains(&&*name) => {
                    flag.push(dir.join(&**path))
                }
                DeValue::String(text) => flag.push(&**text),
                DeValue::Integer(number) => flag.push(number.to_string()),
                DeValue::Float(number) => flag.push(number.as_str()),
                _ => return Err(fault(item, "expected a number, or text in double quotes")),
            }
            flags.push(flag);
        }
        let alone = Self {
            files: self.files.clone(),
            flags,
        };
        match alone.try_job("br0", Path::new(".")) {
            Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
                Err(fault(value, &reason(&error)))
            }
            _ => Ok(alone.flags),
        }
    }

    fn describe_unknown(&self, name: &str) -> String {
        if HOST_FLAGS.contains(&name) {
            return "this is not set for one bridge; see `flow-sync host --help`".to_owned();
        }
        let (verb, needs) = if self.has_files() {
            ("guard", "without")
        } else {
            ("run", "with")
        };
        if takes_value(verb, name).is_some() {
            return format!("this key is only for a bridge {needs} `files`");
        }
        let flags = flags_of(self.verb())
            .into_keys()
            .map(|it| it.replace('-', "_"));
        format!(
            "unknown key; expected files, guard, {}",
            Vec::from_iter(flags).join(", ")
        )
    }

    pub(super) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(super) fn job(&self, bridge: &str, state_dir: &Path) -> Result<Job> {
        self.try_job(bridge, state_dir)
            .map_err(|it| anyhow::anyhow!(reason(&it)))
    }

    fn try_job(&self, bridge: &str, state_dir: &Path) -> Result<Job, clap::Error> {
        let mut line = Vec::from_iter(["host", self.verb(), "--state-dir="].map(OsString::from));
        line[2].push(state_dir);
        line.extend(self.flags.iter().cloned().chain(["--".into()]));
        // A name with a colon would be taken for a connection string.
        let mut socket = OsString::from("unix:");
        socket.push(default_run_dir().join(format!("{bridge}.mgmt")));
        line.push(if bridge.contains(':') {
            socket
        } else {
            bridge.into()
        });
        line.extend(self.files.iter().map(OsString::from));
        Job::try_parse_from(line)
    }

    fn verb(&self) -> &'static str {
        if self.has_files() { "run" } else { "guard" }
    }
}

/// The switch ignores a row with any other name, as it could have no socket.
pub(super) fn is_bridge_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(['/', '\\'])
}

/// The flags that a bridge may have, and whether each takes a value.
fn flags_of(verb: &str) -> BTreeMap<String, bool> {
    let command = Job::command();
    let flags = command
        .find_subcommand(verb)
        .into_iter()
        .flat_map(|it| it.get_arguments());
    let named =
        flags.filter_map(|it| Some((it.get_long()?.to_owned(), it.get_action().takes_values())));
    named.filter(|it| !HOST_FLAGS.contains(&&*it.0)).collect()
}

fn takes_value(verb: &str, flag: &str) -> Option<bool> {
    flags_of(verb).remove(flag)
}

/// One value stands for a list of one.
fn items<'a, 'b>(value: &'a Spanned<DeValue<'b>>) -> &'a [Spanned<DeValue<'b>>] {
    match value.get_ref() {
        DeValue::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn fault<T>(at: &Spanned<T>, message: &str) -> Fault {
    (at.span(), message.to_owned())
}

/// The parser's message, without its advice on the command line.
fn reason(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.trim_start_matches("error: ").split("\n\n").next();
    Vec::from_iter(first.unwrap_or_default().lines().map(str::trim)).join(" ")
}
