//! The rows as a bar chart in SVG.

use flow_sync_benches::samples::time;

use crate::table::Row;

const LINE: usize = 22;
const BARS_AT: f64 = 230.0;
const LONGEST_BAR: f64 = 400.0;

pub fn svg(rows: &[Row]) -> String {
    let slowest = rows.iter().map(Row::median_seconds).fold(0.0, f64::max);
    let (mut body, mut y) = (String::new(), 0);
    for case in rows.chunk_by(|a, b| a.case == b.case) {
        y += LINE + 6;
        body += &format!(
            "<text x=\"10\" y=\"{y}\" font-weight=\"bold\">{}</text>\n",
            case[0].case
        );
        for row in case {
            y += LINE;
            let width = row.median_seconds() / slowest * LONGEST_BAR;
            let colour = if row.contender.starts_with("flow-sync") {
                "#1a7f64"
            } else {
                "#9aa0a6"
            };
            body += &format!(
                "<text x=\"20\" y=\"{y}\">{}</text>\
                 <rect x=\"{BARS_AT}\" y=\"{}\" width=\"{width:.0}\" height=\"16\" fill=\"{colour}\"/>\
                 <text x=\"{:.0}\" y=\"{y}\">{}</text>\n",
                row.contender,
                y - 13,
                BARS_AT + width + 6.0,
                time(row.median_seconds()),
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"{}\" font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n",
        y + LINE
    )
}
