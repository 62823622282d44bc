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

const FEW: &str = "1,000 flows";
const MANY: &str = "ten times the workload";
const HOSTS: u32 = 20;
const FEW_MACS: u32 = 480;
const CHANGES_PER_ROUND: u32 = 100;
/// Keeps each transaction of the first load modest.
const MACS_PER_SUBMISSION: u32 = 10_000;

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let mut few = Agent::start(FEW_MACS).await?;
        let mut many = Agent::start(setup.workload.with_macs_times(10)?.macs()).await?;
        // In turns, so that the machine's noise falls on both alike.
        for _ in 0..setup.rounds {
            few.time_changes().await?;
            many.time_changes().await?;
        }
        few.check()?;
        many.check()?;
        let (cpu, wall) = (
            "One more MAC, our CPU time",
            "One more MAC, call to confirmed",
        );
        Ok(vec![
            Row::new(cpu, FEW, few.cpu_seconds),
            Row::new(cpu, MANY, many.cpu_seconds),
            Row::new(wall, FEW, few.wall_seconds),
            Row::new(wall, MANY, many.wall_seconds),
        ])
    })
}

/// An overlay on a switch of its own. The driver runs on the caller's thread.
struct Agent {
    ovs: Sandbox,
    bridge: Programmer,
    overlay: Overlay,
    macs: u32,
    cpu_seconds: Vec<f64>,
    wall_seconds: Vec<f64>,
}

impl Agent {
    async fn start(macs: u32) -> Result<Self> {
        let ovs = Sandbox::start()?;
        ovs.add_bridge(BRIDGE)?;
        ovs.add_port(BRIDGE, "patch-int", 1)?;
        let (bridge, driver) = Programmer::builder(BRIDGE).run_dir(ovs.dir()).build()?;
        tokio::spawn(driver.run());
        bridge.start();
        let mut overlay = Overlay::new(Settings::new(address(198, 0)).arp_responder(true));
        overlay.add_network("blue", Network::new(TunnelType::Vxlan, 1001, 1)?)?;
        for number in 1..=macs {
            add_mac(&mut overlay, number)?;
            if number % MACS_PER_SUBMISSION == 0 || number == macs {
                overlay.submit(&bridge)?.settled().await?;
            }
        }
        Ok(Self {
            ovs,
            bridge,
            overlay,
            macs,
            cpu_seconds: Vec::new(),
            wall_seconds: Vec::new(),
        })
    }

    async fn time_changes(&mut self) -> Result<()> {
        let cpu_time = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from);
        for _ in 0..CHANGES_PER_ROUND {
            self.macs += 1;
            let (cpu_before, before) = (cpu_time()?, Instant::now());
            add_mac(&mut self.overlay, self.macs)?;
            let report = self.overlay.submit(&self.bridge)?.settled().await?;
            let (cpu, wall) = (cpu_time()? - cpu_before, before.elapsed());
            self.cpu_seconds.push(cpu.as_secs_f64());
            self.wall_seconds.push(wall.as_secs_f64());
            ensure!(
                (report.added(), report.held()) == (2, 0),
                "one MAC gave {report}"
            );
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let replies = self.ovs.ofctl(["dump-aggregate", BRIDGE, "table=21,arp"])?;
        let expected = format!("flow_count={}", self.macs);
        ensure!(
            replies.trim().ends_with(&expected),
            "the switch has {replies}"
        );
        Ok(())
    }
}

fn add_mac(overlay: &mut Overlay, number: u32) -> Result<()> {
    let [_, a, b, c] = number.to_be_bytes();
    let mac = MacAddr::from([0xfa, 0x16, 0x3e, a, b, c]);
    let entry = FdbEntry::Mac(mac, address(10, number));
    overlay.add("blue", address(198, number % HOSTS + 1), entry)?;
    Ok(())
}

fn address(first_byte: u32, number: u32) -> IpAddr {
    Ipv4Addr::from_bits(first_byte << 24 | number).into()
}
