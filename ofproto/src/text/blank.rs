//! Handing a list to another parser without some of its items.

use super::ParseError;

/// Runs `parse` on `text` with spaces in place of `omitted`, which are slices of it. An error
/// points into `text` itself.
pub(crate) fn parse_without<T>(
    text: &str,
    omitted: &[&str],
    parse: impl FnOnce(&str) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    let mut copy = text.to_owned();
    for part in omitted {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        copy.replace_range(start..start + part.len(), &" ".repeat(part.len()));
    }
    parse(&copy).map_err(|error| {
        let (span, base) = (error.span(), copy.as_ptr().addr());
        let token = text.get(span.start.wrapping_sub(base)..span.end.wrapping_sub(base));
        let moved = ParseError::at(token.unwrap_or(text), error.message());
        match error.help() {
            Some(help) => moved.with_help(help),
            None => moved,
        }
    })
}
