//! `flow-sync check`

use anyhow::Result;
use flow_programmer::overlay::DEFAULT_COOKIE;
use serde_json::json;

use super::Outcome;
use crate::cli::Files;
use crate::input;
use crate::output::{self, counted};
use crate::progress::Indicator;

pub fn check(files: &Files, json: bool) -> Result<Outcome> {
    let bar = Indicator::reading(&files.paths);
    let inputs = input::load(&files.paths, DEFAULT_COOKIE)?;
    let mut warnings = input::warnings(&inputs);
    let contents = || inputs.iter().map(|input| &input.contents);
    let ports: usize = contents().map(|it| it.tunnels().len()).sum();
    let flows: usize = contents().map(|it| it.flows().len()).sum();
    let files = inputs.len();
    let scopes = inputs.iter().map(|it| (it.name.as_str(), &it.contents));
    warnings.extend(output::first_warnings(
        flow_programmer::undefined_resources(scopes),
    ));
    let overridden =
        flow_programmer::check(inputs.into_iter().map(|input| (input.name, input.contents)))?;
    warnings.extend(output::first_warnings(&overridden));
    drop(bar);
    output::warn(&warnings);
    if json {
        output::print_json(
            &json!({ "valid": true, "files": files, "flows": flows, "ports": ports, "warnings": warnings }),
        )?;
    } else {
        let mut found = counted(flows, "flow");
        if ports > 0 {
            found += &format!(" and {}", counted(ports, "tunnel port"));
        }
        output::print(|out| writeln!(out, "valid: {found} in {}", counted(files, "file")))?;
    }
    Ok(Outcome::AsDesired)
}
