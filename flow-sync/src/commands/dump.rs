//! `flow-sync dump`

use std::path::{Path, PathBuf};

use anyhow::Result;
use flow_programmer::guard::Snapshot;
use serde_json::json;
use tracing::warn;

use super::Outcome;
use crate::cli::Dump;
use crate::runtime::drive;
use crate::{logging, output};

pub fn dump(args: &Dump, json: bool) -> Result<Outcome> {
    let text = match snapshot_path(args) {
        Some(path) => {
            let snapshot = Snapshot::read(path)?;
            if let Some(damage) = snapshot.damage() {
                warn!("{damage}");
            }
            snapshot.to_string()
        }
        None => {
            let builder = args.switch.builder(args.switch.tls()?.as_ref());
            let builder = builder.monitor(false).give_up_after(args.wait.timeout);
            let (bridge, driver) = builder.build()?;
            logging::silenced(|| drive(driver, async { Ok(bridge.dump().await?) }))?
        }
    };
    if json {
        let lines: Vec<&str> = text.lines().collect();
        output::print_json(&json!({ "bridge": args.switch.bridge, "lines": lines }))?;
    } else {
        output::print(|out| out.write_all(text.as_bytes()))?;
    }
    Ok(Outcome::AsDesired)
}

/// A file that merely has a bridge's name is not taken for a snapshot.
fn snapshot_path(args: &Dump) -> Option<PathBuf> {
    let name = &args.switch.bridge;
    let is_path = ["/", ".snapshot", ".store"]
        .iter()
        .any(|it| name.contains(it));
    let is_file = is_path && Path::new(name).is_file();
    match &args.state_dir {
        Some(dir) => Some(Snapshot::path(dir, name)),
        None => is_file.then(|| name.into()),
    }
}
