//! Reads an overlay file.

use std::io::Read;
use std::path::Path;

use flow_programmer::overlay::{FileError, Overlay, OverlayFile};
use ofproto::Cookie;

use super::error::{Excerpt, InputError, Mistake};
use super::fleet::FleetFile;
use super::limits::{MAX_OVERLAY_BYTES, Usage};
use super::{FileEnd, Input, Kind};

pub(super) type Format = fn(&str, &[Overlay]) -> Result<OverlayFile, FileError>;

/// Tells an overlay's format from the file's extension, or else from the start of its text.
pub(super) fn format_of(path: &Path, head: &[u8]) -> Option<Format> {
    let extension = path.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("json") {
        return Some(OverlayFile::from_json);
    }
    if extension.eq_ignore_ascii_case("toml") {
        return Some(OverlayFile::from_toml);
    }
    let head = String::from_utf8_lossy(head);
    let start = skip_comments(&head)?;
    if let Some(members) = start.strip_prefix('{') {
        // A TLV mapping starts with a brace too.
        return (!members.trim_start().starts_with("class")).then_some(OverlayFile::from_json);
    }
    let key = start.trim_start_matches(['[', '"', '\'', ' ']);
    // This is also how a shell's prompt may start.
    if key.starts_with("host:") {
        return None;
    }
    let key = key
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()?;
    OverlayFile::is_top_level_key(key).then_some(OverlayFile::from_toml)
}

fn skip_comments(mut text: &str) -> Option<&str> {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        text = match text.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] => text.split_once(['\r', '\n'])?.1,
            [b'/', b'*', ..] => text.split_once("*/")?.1,
            _ => return Some(text),
        };
    }
}

/// `overlays` holds those that were read before, and gains this one.
pub(super) fn read(
    name: String,
    reader: impl Read,
    format: Format,
    cookie: Cookie,
    overlays: &mut Vec<Overlay>,
    usage: &mut Usage,
) -> Result<Input, InputError> {
    let text = read_text(&name, reader)?;
    usage.bytes += text.len() as u64;
    usage.check(&name, 0)?;
    let file = format(&text, overlays)
        .map_err(|error| InputError::Syntax(vec![mistake(&name, &error, &text)]))?;
    let warnings = file.warnings().iter();
    let warnings = warnings.map(|it| format!("{name}:{it}")).collect();
    let (servers, host) = (file.fdb().to_vec(), file.host().cloned());
    let overlay = file.into_overlay();
    let fleet = (!servers.is_empty() || host.is_some()).then(|| FleetFile {
        overlay: overlay.clone(),
        servers,
        host,
        cookie,
    });
    let contents = overlay.contents(cookie)?;
    for flow in contents.flows() {
        let counted = usage.budget.add_flow(flow);
        counted.map_err(|limit| InputError::too_large(&name, limit))?;
    }
    overlays.push(overlay);
    // An overlay that is cut off in mid-line does not parse, so its last newline proves nothing.
    let end = FileEnd {
        bytes: text.len(),
        ends_with_newline: false,
    };
    Ok(Input {
        name,
        kind: Kind::Overlay,
        contents,
        end,
        warnings,
        fleet,
    })
}

/// Bytes that are not UTF-8 become U+FFFD, which an overlay may have only in a comment.
fn read_text(name: &str, reader: impl Read) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    (reader.take(MAX_OVERLAY_BYTES + 1))
        .read_to_end(&mut bytes)
        .map_err(|error| InputError::unreadable(name, error))?;
    if bytes.len() as u64 > MAX_OVERLAY_BYTES {
        let limit = MAX_OVERLAY_BYTES >> 20;
        let reason = format!("the file passes an overlay's limit of {limit} MiB; split it");
        return Err(InputError::too_large(name, reason));
    }
    bytes.shrink_to_fit();
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn mistake(file: &str, error: &FileError, text: &str) -> Mistake {
    let mut lines = text.lines().flat_map(|line| line.split('\r'));
    let line = lines.nth(error.line() - 1);
    Mistake {
        file: file.to_owned(),
        line: error.line(),
        column: error.column(),
        excerpt: line.and_then(|line| Excerpt::new(line, error.span())),
        message: error.message().to_owned(),
        help: None,
    }
}
