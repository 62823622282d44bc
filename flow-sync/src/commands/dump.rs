//! `flow-sync dump`

use anyhow::Result;
use serde_json::json;

use super::{Verdict, drive};
use crate::cli::Dump;
use crate::output;

pub fn dump(args: &Dump, json: bool) -> Result<Verdict> {
    let builder = args
        .switch
        .builder()
        .monitor(false)
        .give_up_after(args.patience.timeout);
    let (bridge, driver) = builder.build()?;
    let text = drive(driver, async { Ok(bridge.dump().await?) })?;
    if json {
        output::print_json(
            &json!({ "bridge": args.switch.bridge, "lines": text.lines().collect::<Vec<&str>>() }),
        )?;
    } else {
        output::print(|out| out.write_all(text.as_bytes()))?;
    }
    Ok(Verdict::AsDesired)
}
