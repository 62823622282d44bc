//! `flow-sync check`

use anyhow::Result;
use serde_json::json;

use super::Verdict;
use crate::cli::Files;
use crate::{input, output};

pub fn check(files: &Files, json: bool) -> Result<Verdict> {
    let inputs = input::load(&files.paths)?;
    let file_count = inputs.len();
    let flows: usize = inputs
        .iter()
        .map(|input| input.contents.flows().len())
        .sum();
    let overridden =
        flow_programmer::check(inputs.into_iter().map(|input| (input.name, input.contents)))?;
    let warnings: Vec<String> = overridden.iter().map(ToString::to_string).collect();
    output::warn(&warnings);
    if json {
        output::print_json(
            &json!({ "valid": true, "files": file_count, "flows": flows, "warnings": warnings }),
        )?;
    } else {
        let plural = |count: usize| if count == 1 { "" } else { "s" };
        output::print(|out| {
            writeln!(
                out,
                "valid: {flows} flow{} in {file_count} file{}",
                plural(flows),
                plural(file_count)
            )
        })?;
    }
    Ok(Verdict::AsDesired)
}
