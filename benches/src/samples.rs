//! Taking samples in turns, and summing them up.

/// The order of `contenders` in one round. Each round starts with the next, so that the machine's
/// moods hit all alike.
pub fn turns(round: usize, contenders: usize) -> impl Iterator<Item = usize> {
    (0..contenders).map(move |turn| (round + turn) % contenders)
}

/// The cells `Median | Range | Relative` of a Markdown row. `reference` is the median that counts
/// as 1.
pub fn cells(seconds: &[f64], reference: f64) -> String {
    let extreme =
        |pick: fn(f64, f64) -> f64| time(seconds.iter().copied().reduce(pick).unwrap_or_default());
    let (median, least, most) = (median(seconds), extreme(f64::min), extreme(f64::max));
    format!(
        "{} | {least} to {most} | {:.2}",
        time(median),
        median / reference
    )
}

/// A time, to three significant digits.
pub fn time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| seconds >= *size)
        .unwrap_or((1e-9, "ns"));
    let value = seconds / size;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

/// The middle value, or the mean of the middle two. It is NaN if there are none.
pub fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values.len().checked_sub(1).map_or(f64::NAN, |last| {
        values[last / 2].midpoint(values[last.div_ceil(2)])
    })
}
