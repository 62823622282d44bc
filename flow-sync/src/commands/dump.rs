//! `flow-sync dump`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flow_programmer::guard::Snapshot;
use flow_programmer::history::History;
use serde::Serialize;
use tracing::warn;

use super::Outcome;
use crate::cli::Dump;
use crate::output::JsonFlow;
use crate::runtime::drive;
use crate::{logging, output};

#[derive(Serialize)]
struct JsonDump<'a> {
    bridge: &'a str,
    lines: Vec<&'a str>,
    flows: Vec<JsonFlow<'a>>,
}

pub fn dump(args: &Dump, json: bool) -> Result<Outcome> {
    let mut tables = BTreeMap::new();
    let text = match (args.at.zip(args.state_dir.as_ref()), snapshot_path(args)) {
        (Some((at, state_dir)), _) => {
            let history = History::read(state_dir, &args.switch.bridge)?;
            history.text(history.find(at)?)?
        }
        (None, Some(path)) => {
            let snapshot = Snapshot::read(path)?;
            if let Some(damage) = snapshot.damage() {
                warn!("{damage}");
            }
            snapshot.to_string()
        }
        (None, None) => {
            let builder = args.switch.builder(args.switch.tls()?.as_ref());
            let builder = builder.monitor(false).give_up_after(args.wait.timeout);
            let (bridge, driver) = builder.build()?;
            let read = async {
                let text = bridge.dump().await?;
                if json {
                    tables = bridge.table_numbers().await?;
                }
                Ok(text)
            };
            logging::silenced(|| drive(driver, read))?
        }
    };
    if json {
        output::print_json(&JsonDump {
            bridge: &args.switch.bridge,
            lines: text.lines().collect(),
            flows: output::json_flows(&text, &tables),
        })?;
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
