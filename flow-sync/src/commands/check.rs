//! `flow-sync check`

use anyhow::Result;
use flow_programmer::overlay::DEFAULT_COOKIE;
use serde_json::json;

use super::Verdict;
use crate::cli::Files;
use crate::progress::Bar;
use crate::{input, output};

pub fn check(files: &Files, json: bool) -> Result<Verdict> {
    let bar = Bar::reading(&files.paths);
    let inputs = input::load(&files.paths, DEFAULT_COOKIE)?;
    let mut warnings = input::warnings(&inputs);
    let ports: usize = inputs
        .iter()
        .map(|input| input.contents.tunnels().len())
        .sum();
    let file_count = inputs.len();
    let flows: usize = inputs
        .iter()
        .map(|input| input.contents.flows().len())
        .sum();
    let overridden =
        flow_programmer::check(inputs.into_iter().map(|input| (input.name, input.contents)))?;
    warnings.extend(output::first_warnings(&overridden));
    drop(bar);
    output::warn(&warnings);
    if json {
        output::print_json(
            &json!({ "valid": true, "files": file_count, "flows": flows, "ports": ports, "warnings": warnings }),
        )?;
    } else {
        let ports = if ports > 0 {
            format!(" and {}", counted(ports, "tunnel port"))
        } else {
            String::new()
        };
        output::print(|out| {
            writeln!(
                out,
                "valid: {}{ports} in {}",
                counted(flows, "flow"),
                counted(file_count, "file")
            )
        })?;
    }
    Ok(Verdict::AsDesired)
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
