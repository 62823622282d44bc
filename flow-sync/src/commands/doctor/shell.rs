//! Writes the commands of fixes, so that a shell takes every name as it is.

use std::fmt::Write;

use flow_programmer::Remote;

use crate::output::is_unsafe;

pub(super) struct Shell {
    /// The flag that leads a command to the database that was read, if that needs one.
    database: String,
}

impl Shell {
    pub(super) fn new(database: Option<&Remote>) -> Self {
        let option = database.map(|it| format!(" --db={}", quoted(&it.to_string())));
        Self {
            database: option.unwrap_or_default(),
        }
    }

    pub(super) fn vsctl<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> String {
        let words = words.into_iter().map(quoted);
        let start = format!("ovs-vsctl{}", self.database);
        words.fold(start, |command, word| command + " " + &word)
    }

    /// For a verb that takes `--db`.
    pub(super) fn flow_sync(&self, arguments: &str) -> String {
        format!("flow-sync {arguments}{}", self.database)
    }
}

/// One word for a shell.
pub(super) fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    if !text.contains(is_unsafe) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    // A terminal is never shown such characters, so the shell has to make them.
    let mut word = "$'".to_owned();
    for byte in text.bytes() {
        match char::from(byte) {
            c if is_plain(c) => word.push(c),
            _ => _ = write!(word, "\\{byte:03o}"),
        }
    }
    word + "'"
}

/// A string as `ovs-vsctl` takes it after `COLUMN=`.
pub(super) fn value(text: &str) -> String {
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match is_bare {
        true => text.to_owned(),
        false => serde_json::Value::from(text).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_word_back() {
        for text in [
            "br0",
            "",
            "a b",
            "it's",
            "$(id);*\\",
            "a\nb\u{1b}7'é\u{202e}",
        ] {
            let word = quoted(text);
            assert!(!word.contains(is_unsafe), "{word:?}");
            let script = format!("printf '[%s]' {word}");
            let output = Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, format!("[{text}]").as_bytes());
        }
    }
}
