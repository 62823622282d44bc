//! `flow-sync dump`

use std::path::{Path, PathBuf};

use anyhow::Result;
use flow_programmer::guard::Snapshot;
use serde_json::json;

use super::Verdict;
use crate::cli::Dump;
use crate::output;
use crate::runtime::drive;

pub fn dump(args: &Dump, json: bool) -> Result<Verdict> {
    let text = match snapshot_path(args) {
        Some(path) => Snapshot::read(path)?.to_string(),
        None => {
            let builder = args
                .switch
                .builder(args.switch.tls()?.as_ref())
                .monitor(false)
                .give_up_after(args.patience.timeout);
            let (bridge, driver) = builder.build()?;
            drive(driver, async { Ok(bridge.dump().await?) })?
        }
    };
    if json {
        output::print_json(
            &json!({ "bridge": args.switch.bridge, "lines": text.lines().collect::<Vec<&str>>() }),
        )?;
    } else {
        output::print(|out| out.write_all(text.as_bytes()))?;
    }
    Ok(Verdict::AsDesired)
}

/// A file that merely has a bridge's name is not taken for a snapshot.
fn snapshot_path(args: &Dump) -> Option<PathBuf> {
    let name = &args.switch.bridge;
    let is_file = (name.contains('/') || name.contains(".snapshot")) && Path::new(name).is_file();
    args.state_dir
        .as_ref()
        .map(|dir| Snapshot::path(dir, name))
        .or_else(|| is_file.then(|| name.into()))
}
