//! One FDB change through the library, from the call to the switch's confirmation.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flow_programmer::overlay::{FdbEntry, Network, Overlay, Settings};
use flow_programmer::{Programmer, TunnelType};
use nix::time::{ClockId, clock_gettime};
use ofproto::MacAddr;
use ovs_sandbox::Sandbox;

use crate::Setup;
use crate::arena::BRIDGE;
use crate::table::Row;

const HOSTS: u32 = 20;
const FEW_MACS: u32 = 480;
const CHANGES_PER_ROUND: u32 = 100;
/// Keeps each transaction of the first load modest.
const MACS_PER_SUBMISSION: u32 = 10_000;

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let changes = CHANGES_PER_ROUND * setup.rounds as u32;
    let (few_cpu, few_wall) = runtime.block_on(changes_on(FEW_MACS, changes))?;
    let (many_cpu, many_wall) = runtime.block_on(changes_on(
        setup.workload.with_macs_times(10)?.macs(),
        changes,
    ))?;
    Ok(vec![
        Row::new("One more MAC, our CPU time", "1,000 flows", few_cpu),
        Row::new(
            "One more MAC, our CPU time",
            "ten times the workload",
            many_cpu,
        ),
        Row::new("One more MAC, call to confirmed", "1,000 flows", few_wall),
        Row::new(
            "One more MAC, call to confirmed",
            "ten times the workload",
            many_wall,
        ),
    ])
}

/// The processor time and the wall time of each change. The driver runs on this thread.
async fn changes_on(macs: u32, changes: u32) -> Result<(Vec<f64>, Vec<f64>)> {
    let ovs = Sandbox::start()?;
    ovs.add_bridge(BRIDGE)?;
    ovs.add_port(BRIDGE, "patch-int", 1)?;
    let (bridge, driver) = Programmer::builder(BRIDGE).run_dir(ovs.dir()).build()?;
    let driver = tokio::spawn(driver.run());
    bridge.start();
    let mut overlay = Overlay::new(Settings::new(address(198, 0)).arp_responder(true));
    overlay.add_network("blue", Network::new(TunnelType::Vxlan, 1001, 1)?)?;
    let add = |overlay: &mut Overlay, number: u32| {
        let [_, a, b, c] = number.to_be_bytes();
        overlay.add(
            "blue",
            address(198, number % HOSTS + 1),
            FdbEntry::Mac(
                MacAddr::from([0xfa, 0x16, 0x3e, a, b, c]),
                address(10, number),
            ),
        )
    };
    for number in 1..=macs {
        add(&mut overlay, number)?;
        if number % MACS_PER_SUBMISSION == 0 || number == macs {
            overlay.submit(&bridge)?.settled().await?;
        }
    }

    let cpu_time = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
    let (mut cpu, mut wall) = (Vec::new(), Vec::new());
    for number in macs + 1..=macs + changes {
        let (cpu_before, before) = (cpu_time()?, Instant::now());
        add(&mut overlay, number)?;
        let report = overlay.submit(&bridge)?.settled().await?;
        cpu.push((cpu_time()? - cpu_before).as_secs_f64());
        wall.push(before.elapsed().as_secs_f64());
        ensure!(
            (report.added(), report.held()) == (2, 0),
            "one MAC gave {report}"
        );
    }
    driver.abort();
    let replies = ovs.ofctl(["dump-aggregate", BRIDGE, "table=21,arp"])?;
    ensure!(
        replies
            .trim()
            .ends_with(&format!("flow_count={}", macs + changes)),
        "the switch has {replies}"
    );
    Ok((cpu, wall))
}

fn address(first_byte: u32, number: u32) -> IpAddr {
    Ipv4Addr::from_bits(first_byte << 24 | number).into()
}
