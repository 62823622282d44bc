//! Reads an overlay file.

use std::io::Read;
use std::path::Path;

use flow_programmer::overlay::{FileError, Overlay, OverlayFile};
use ofproto::Cookie;

use super::error::{InputError, Mistake};
use super::fleet::FleetFile;
use super::{Extent, Input};

pub(super) type Format = fn(&str, &[Overlay]) -> Result<OverlayFile, FileError>;

pub(super) fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "json" => Some(OverlayFile::from_json),
        "toml" => Some(OverlayFile::from_toml),
        _ => None,
    }
}

/// `overlays` holds those that were read before, and gains this one.
pub(super) fn read(
    name: String,
    mut reader: impl Read,
    format: Format,
    cookie: Cookie,
    overlays: &mut Vec<Overlay>,
) -> Result<Input, InputError> {
    let mut text = String::new();
    reader
        .read_to_string(&mut text)
        .map_err(|error| InputError::unreadable(&name, error))?;
    let file = format(&text, overlays)
        .map_err(|error| InputError::Syntax(vec![mistake(&name, &error, &text)]))?;
    let warnings = file
        .warnings()
        .iter()
        .map(|warning| format!("{name}:{warning}"))
        .collect();
    let (servers, overlay) = (file.fdb().to_vec(), file.into_overlay());
    let fleet = (!servers.is_empty()).then(|| FleetFile {
        overlay: overlay.clone(),
        servers,
        cookie,
    });
    let contents = overlay.contents(cookie)?;
    overlays.push(overlay);
    // An overlay that is cut off in mid-line does not parse, so its last newline proves nothing.
    let extent = Extent {
        bytes: text.len(),
        ends_with_newline: false,
    };
    Ok(Input {
        name,
        contents,
        extent,
        warnings,
        fleet,
    })
}

fn mistake(file: &str, error: &FileError, text: &str) -> Mistake {
    let line = text
        .trim_start_matches('\u{feff}')
        .lines()
        .nth(error.line() - 1);
    Mistake {
        file: file.to_owned(),
        line: error.line(),
        column: error.column(),
        text: line.unwrap_or_default().to_owned(),
        span: error.span(),
        message: error.message().to_owned(),
        help: None,
    }
}
