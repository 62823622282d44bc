//! The results as a Markdown table.

use crate::lineup::{CASES, CONTENDERS};
use crate::measure::Sample;

const HEADINGS: [&str; 6] = [
    "Case",
    "Contender",
    "Time",
    "Range",
    "Relative",
    "Peak memory",
];

/// `results` holds the samples by case and then by contender, in the order of the lineup.
pub fn table(results: &[Vec<Vec<Sample>>]) -> String {
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for (case, by_contender) in CASES.iter().zip(results) {
        let baseline = Spread::of(by_contender[0].iter().map(|sample| sample.seconds));
        for (contender, samples) in CONTENDERS.iter().zip(by_contender) {
            let time = Spread::of(samples.iter().map(|sample| sample.seconds));
            let memory = Spread::of(samples.iter().map(|sample| sample.peak_bytes));
            rows.push([
                case.name.to_owned(),
                contender.name.to_owned(),
                format!("{:.3} s", time.median),
                format!("{:.3} to {:.3} s", time.least, time.most),
                format!("{:.2} x", time.median / baseline.median),
                format!("{:.0} MB", memory.median / 1e6),
            ]);
        }
    }

    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(width);
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; HEADINGS.len()]| {
        let cells = row.iter().zip(widths);
        let cells: String = cells
            .map(|(cell, width)| format!("| {cell:width$} "))
            .collect();
        cells + "|\n"
    };
    rows.iter().map(line).collect()
}

#[derive(Debug, PartialEq)]
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    /// There must be at least one value.
    fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            least: values[0],
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            most: values[last],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_value_or_between_the_middle_two() {
        let (least, most) = (1.0, 9.0);
        let spread = |median| Spread {
            least,
            median,
            most,
        };
        assert_eq!(Spread::of([9.0, 1.0, 2.0]), spread(2.0));
        assert_eq!(Spread::of([9.0, 1.0, 4.0, 2.0]), spread(3.0));
        assert_eq!(Spread::of([7.0]).median, 7.0);
    }
}
