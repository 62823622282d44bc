//! A learning switch, which takes over a bridge: `cargo run --example learning_switch BRIDGE`.
//!
//! Table 0 sends a packet from an unknown source to this program, which gives that MAC a scope of
//! two flows. When the MAC falls silent the switch expires the first, and the scope is removed.

use std::error::Error;

use flow_programmer::{Builder, FlowRemoved, PacketIn, Programmer};
use ofproto::action::Resubmit;
use ofproto::field::{ETH_DST, ETH_SRC, IN_PORT};
use ofproto::message::RemovalReason;
use ofproto::{Flow, FlowFlags, MacAddr, parse_flows};

const BASE: &str = "
    table=0,priority=0,actions=controller
    table=1,priority=0,actions=flood";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let bridge = std::env::args().nth(1);
    let bridge = bridge.ok_or("usage: learning_switch BRIDGE")?;
    run(Programmer::builder(bridge), 300).await
}

/// Runs until it is dropped. A MAC is forgotten after `idle_seconds` of silence.
pub async fn run(builder: Builder, idle_seconds: u16) -> Result<(), Box<dyn Error>> {
    let (bridge, driver) = builder.exclusive(true).build()?;
    tokio::spawn(driver.run());
    let (mut packets, mut removals) = (bridge.packet_ins(), bridge.flow_removals());

    let mut tx = bridge.transaction();
    tx.replace("base", parse_flows(BASE)?);
    tx.submit()?;
    bridge.start();

    loop {
        let result = tokio::select! {
            Some(packet) = packets.next() => learn(&bridge, &packet, idle_seconds).await,
            Some(removed) = removals.next() => forget(&bridge, &removed),
            else => break,
        };
        if let Err(error) = result {
            eprintln!("{error}");
        }
    }
    Ok(())
}

async fn learn(
    bridge: &Programmer,
    packet: &PacketIn,
    idle_seconds: u16,
) -> Result<(), Box<dyn Error>> {
    let (port, frame) = (packet.in_port(), packet.packet());
    let source: [u8; 6] = frame.get(6..12).ok_or("a frame is too short")?.try_into()?;
    let is_multicast = source[0] & 1 == 1;
    if is_multicast {
        return Ok(());
    }
    let mac = MacAddr::new(source);
    let from = Flow::table(0)
        .idle_timeout(idle_seconds)
        .flags(FlowFlags::SEND_FLOW_REM)
        .matching(IN_PORT, port.into())
        .matching(ETH_SRC, mac)
        .goto_table(1);
    let to = Flow::table(1).matching(ETH_DST, mac).output(port);

    let mut tx = bridge.transaction();
    tx.replace(mac.to_string(), [from.build()?, to.build()?]);
    tx.submit()?.settled().await?;
    let forward = Resubmit::for_table(1);
    Ok(bridge.packet_out(port, [forward], frame.clone()).await?)
}

fn forget(bridge: &Programmer, removed: &FlowRemoved) -> Result<(), Box<dyn Error>> {
    if removed.reason() == RemovalReason::IdleTimeout
        && let Some(source) = removed.matching().get(ETH_SRC)
    {
        let mut tx = bridge.transaction();
        tx.remove(MacAddr::new(source.value().try_into()?).to_string());
        tx.submit()?;
    }
    Ok(())
}
