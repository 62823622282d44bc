//! Guesses which name was meant.

/// The one name that `typed` is a slip for, as the end of a message. Names that differ only in their
/// digits are not offered: `vm4` is more likely to be a port that has yet to come than a slip for `vm1`.
pub fn suggest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    let letters = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let limit = typed.len().div_ceil(4).min(2);
    let mut near: Vec<(usize, &str)> = names
        .filter(|name| name.len().abs_diff(typed.len()) <= limit)
        .map(|name| {
            (
                strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase()),
                name,
            )
        })
        .filter(|&(distance, name)| distance <= limit && letters(name) != letters(typed))
        .collect();
    near.sort_unstable();
    match near[..] {
        [(best, _), (next, _), ..] if best == next => String::new(),
        [(_, name), ..] => format!(" (did you mean {name:?}?)"),
        [] => String::new(),
    }
}
