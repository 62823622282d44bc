//! Results, and their Markdown form.

use flow_sync_benches::samples::{cells, median};

/// One contender's samples in one case.
pub struct Row {
    pub case: String,
    pub contender: &'static str,
    pub seconds: Vec<f64>,
    pub peak_bytes: Vec<f64>,
}

impl Row {
    pub fn new(case: impl Into<String>, contender: &'static str, seconds: Vec<f64>) -> Self {
        Self {
            case: case.into(),
            contender,
            seconds,
            peak_bytes: Vec::new(),
        }
    }

    pub fn median_seconds(&self) -> f64 {
        median(&self.seconds)
    }
}

/// Each time is also given relative to the first row of its case.
pub fn markdown(rows: &[Row]) -> String {
    let mut text = "| Case | Contender | Median | Range | Relative | Peak memory |\n|---|---|---|---|---|---|\n".to_owned();
    for case in rows.chunk_by(|a, b| a.case == b.case) {
        for row in case {
            let memory = match row.peak_bytes.as_slice() {
                [] => String::new(),
                samples => format!("{:.0} MB", median(samples) / 1e6),
            };
            text += &format!(
                "| {} | {} | {} | {memory} |\n",
                row.case,
                row.contender,
                cells(&row.seconds, case[0].median_seconds()),
            );
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_shows_its_median_and_its_ratio_to_the_first_of_its_case() {
        let rows = [
            Row::new("a", "x", vec![9.0, 1.0, 2.0]),
            Row::new("a", "y", vec![0.09, 0.01, 0.04, 0.02]),
        ];
        let text = markdown(&rows);
        assert!(
            text.contains("| a | x | 2.00 s | 1.00 s to 9.00 s | 1.00 |"),
            "{text}"
        );
        assert!(
            text.contains("| a | y | 30.0 ms | 10.0 ms to 90.0 ms | 0.01 |"),
            "{text}"
        );
    }
}
