//! `flow-sync lint`

mod actions;
mod allowed;
mod ambiguous;
mod block;
mod cube;
mod effects;
mod index;
mod jumps;
mod kind;
mod packets;
mod pipeline;
mod reach;
mod registers;
mod report;
mod shadowed;
mod table;
mod undefined;

use anyhow::{Result, bail};
use flow_programmer::overlay::DEFAULT_COOKIE;

use super::Outcome;
use crate::cli::Lint;
use crate::input;
use crate::output::{self, counted};
use crate::progress::Indicator;
use allowed::Allowed;
use ambiguous::Ambiguities;
use pipeline::Pipeline;
use registers::Writers;
use report::Report;
use table::Table;

pub fn lint(args: &Lint, json: bool) -> Result<Outcome> {
    let mut allowed = Allowed::everywhere(&args.allow)?;
    let bar = Indicator::reading(&args.files.paths);
    let loaded = input::load_with_details(&args.files.paths, DEFAULT_COOKIE)?;
    let (inputs, details): (Vec<_>, Vec<_>) = loaded.into_iter().unzip();
    for (file, (input, details)) in inputs.iter().zip(&details).enumerate() {
        allowed.add_directives(file, &input.name, &details.directives)?;
    }
    if args.files.paths.iter().any(|it| input::is_stdin(it))
        && inputs.iter().all(|it| it.end.bytes == 0)
    {
        bail!(
            "standard input is empty, so nothing was checked; see whether the command before this one failed"
        );
    }
    let mut warnings = input::warnings(&inputs);
    let scopes = (inputs.iter()).map(|it| (it.name.as_str(), it.contents.clone()));
    warnings.extend(output::first_warnings(flow_programmer::check(scopes)?));

    let pipeline = Pipeline::new(inputs, details)?;
    let mut report = Report::new(&pipeline, allowed);
    let writers = Writers::new(&pipeline);
    let mut ambiguities = Ambiguities::new(&writers);
    for rules in pipeline.tables() {
        let table = Table::new(&pipeline, rules);
        shadowed::find(&table, &writers, &mut report);
        ambiguities.find(&table, &mut report);
    }
    warnings.extend(ambiguities.warning());
    reach::find(&pipeline, &mut report);
    undefined::find(&pipeline, &mut report);
    drop(bar);

    let findings = report.into_findings();
    output::warn(&warnings);
    output::print_findings(&findings, &counted(pipeline.rules.len(), "flow"), json)?;
    Ok(Outcome::of(!findings.is_empty()))
}
