//! What `doctor` and `lint` have found.

use std::io;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;

use super::{counted, one_line};

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub message: String,
    pub fix: String,
    #[serde(flatten)]
    site: Site,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Site {
    Host { bridge: Option<String> },
    File { file: String, line: Option<u32> },
}

impl Finding {
    /// With no `bridge`, it concerns the whole host.
    pub fn on_host(bridge: Option<&str>, kind: &'static str, message: String, fix: String) -> Self {
        let bridge = bridge.map(str::to_owned);
        Self {
            kind,
            message,
            fix,
            site: Site::Host { bridge },
        }
    }

    pub fn in_file(
        file: &str,
        line: Option<u32>,
        kind: &'static str,
        message: String,
        fix: String,
    ) -> Self {
        let file = file.to_owned();
        Self {
            kind,
            message,
            fix,
            site: Site::File { file, line },
        }
    }

    fn place(&self) -> String {
        match &self.site {
            Site::Host { bridge } => bridge.as_deref().unwrap_or("host").to_owned(),
            Site::File { file, line: None } => file.clone(),
            Site::File {
                file,
                line: Some(line),
            } => format!("{file}:{line}"),
        }
    }
}

/// `subject` is what was looked at, such as "3 bridges".
pub fn print_findings(findings: &[Finding], subject: &str, json: bool) -> io::Result<()> {
    if json {
        return super::print_json(&json!({ "findings": findings }));
    }
    let (bold, yellow) = (Style::new().bold(), AnsiColor::Yellow.on_default().bold());
    super::print(|out| {
        for finding in findings {
            let (place, kind) = (one_line(&finding.place()), finding.kind);
            let message = one_line(&finding.message);
            writeln!(out, "{place}: {yellow}{kind}{yellow:#}: {message}")?;
            writeln!(out, "    fix: {}", one_line(&finding.fix))?;
        }
        let count = match findings.len() {
            0 => "no findings".to_owned(),
            count => counted(count, "finding"),
        };
        writeln!(out, "{bold}{count} in {subject}{bold:#}")
    })
}
