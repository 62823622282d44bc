//! A tunnel agent: `cargo run --example tunnel_agent BRIDGE LOCAL_IP`.
//!
//! It keeps the bridge as l2population's messages describe it, one on each line of standard input:
//!
//! ```text
//! {"add_network": {"id": "blue", "segment_id": 1001, "local_vlan": 1}}
//! {"add_fdb_entries": {"blue": {"ports": {"192.0.2.11": [["00:00:00:00:00:00", "0.0.0.0"]]}}}}
//! "start"
//! ```
//!
//! Nothing is written before `"start"`, so a restart deletes nothing while the state is replayed.
//! When the input ends it waits for the switch, and leaves the flows in place.

use std::error::Error;
use std::io::BufRead;
use std::net::IpAddr;

use flow_programmer::overlay::{FdbEntries, FdbUpdate, Network, Overlay, Settings};
use flow_programmer::{Builder, Programmer, TunnelType};

#[derive(serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Message {
    AddNetwork {
        id: String,
        segment_id: u32,
        local_vlan: u16,
    },
    RemoveNetwork(String),
    AddFdbEntries(FdbEntries),
    RemoveFdbEntries(FdbEntries),
    UpdateFdbEntries(FdbUpdate),
    Start,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [bridge, local_ip] = arguments.as_slice() else {
        return Err("usage: tunnel_agent BRIDGE LOCAL_IP".into());
    };
    let input = std::io::stdin().lock();
    run(Programmer::builder(bridge), local_ip.parse()?, input)
}

/// Follows `input` to its end. A bad line is reported and skipped.
pub fn run(builder: Builder, local_ip: IpAddr, input: impl BufRead) -> Result<(), Box<dyn Error>> {
    let (bridge, driver) = builder.build()?;
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.spawn(driver.run());

    let mut overlay = Overlay::new(Settings::new(local_ip));
    let (mut started, mut last) = (false, None);
    for (number, line) in (1..).zip(input.lines()) {
        if let Err(error) = obey(&line?, &mut overlay, &mut started) {
            eprintln!("line {number}: {error}");
        } else if started {
            last = Some(overlay.submit(&bridge)?);
            bridge.start();
        }
    }
    let last = last.ok_or("the input ended before \"start\", so nothing was written")?;
    runtime.block_on(last.settled())?;
    Ok(())
}

fn obey(line: &str, overlay: &mut Overlay, started: &mut bool) -> Result<(), Box<dyn Error>> {
    match serde_json::from_str(line)? {
        Message::AddNetwork {
            id,
            segment_id,
            local_vlan,
        } => overlay.add_network(
            &id,
            Network::new(TunnelType::Vxlan, segment_id, local_vlan)?,
        )?,
        Message::RemoveNetwork(id) => overlay.remove_network(&id),
        Message::AddFdbEntries(entries) => overlay.add_fdb_entries(&entries)?,
        Message::RemoveFdbEntries(entries) => overlay.remove_fdb_entries(&entries)?,
        Message::UpdateFdbEntries(update) => overlay.update_fdb_entries(&update)?,
        Message::Start => *started = true,
    }
    Ok(())
}
