//! The diff and the overlay.
//!
//! The public API reaches the diff only through a switch. So the benchmarks named "CPU" use a real
//! one, and count the processor time of this process, which leaves out the switch's share.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::Result;
use criterion::{Bencher, Criterion, SamplingMode, Throughput};
use flow_programmer::overlay::{DEFAULT_COOKIE, FdbEntry, Network, Overlay, Settings};
use flow_programmer::{Programmer, TunnelType};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use ofproto::{Cookie, Flow, parse_flows};
use ovs_sandbox::Sandbox;
use tokio::runtime::{Builder, Runtime};

use crate::{size, workload_text};

const BRIDGE: &str = "br-tun";
const HOSTS: u16 = 20;
const NETWORKS: u16 = 10;

pub fn diff(criterion: &mut Criterion) -> Result<()> {
    let (ovs, text) = (switch()?, workload_text()?);
    ovs.ofctl_with_input(["--bundle", "add-flows", BRIDGE, "-"], &text)?;
    let flows = parse_flows(&text)?;
    let mut group = criterion.benchmark_group("diff");
    group.sampling_mode(SamplingMode::Flat).sample_size(20);
    group.throughput(Throughput::Elements(flows.len() as u64));
    for (name, left_out) in [("in sync, CPU", 0), ("1% stale, CPU", flows.len() / 100)] {
        let desired = &flows[left_out..];
        group.bench_function(name, |bencher| {
            let check =
                |flows| assert_eq!(observe(&ovs, flows).unwrap(), (desired.len(), left_out));
            cpu_time(bencher, || desired.to_vec(), check);
        });
    }
    Ok(())
}

/// Stores the flows, connects, reads the dump and compares. Counts the unchanged and the stale.
fn observe(ovs: &Sandbox, flows: Vec<Flow>) -> Result<(usize, usize)> {
    runtime()?.block_on(async {
        let builder = Programmer::builder(BRIDGE).run_dir(ovs.dir());
        let builder = builder
            .owner(Cookie::new(0x5eed))
            .observe(true)
            .monitor(false);
        let (bridge, driver) = builder.build()?;
        tokio::spawn(driver.run());
        let mut transaction = bridge.transaction();
        transaction.replace("workload", flows);
        let revision = transaction.submit()?;
        bridge.start();
        let report = revision.settled().await?;
        Ok((report.unchanged(), report.deleted()))
    })
}

pub fn overlay(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("overlay");
    group.sampling_mode(SamplingMode::Flat).sample_size(20);
    group.bench_function("whole build", |bencher| {
        bencher.iter(|| {
            let contents = populated().unwrap().contents(DEFAULT_COOKIE).unwrap();
            assert!(contents.flows().len() > 2 * usize::from(size()));
        });
    });

    let (ovs, runtime, mut overlay) = (switch()?, runtime()?, populated()?);
    ovs.add_port(BRIDGE, "patch-int", 1)?;
    let builder = Programmer::builder(BRIDGE).run_dir(ovs.dir());
    let (bridge, driver) = builder.owner(DEFAULT_COOKIE).build()?;
    runtime.spawn(driver.run());
    let revision = overlay.submit(&bridge)?;
    bridge.start();
    runtime.block_on(revision.settled())?;

    let ((network, host, entry), mut present) = (mac(size()), false);
    group.bench_function("one MAC comes or goes, until confirmed, CPU", |bencher| {
        let toggle = |()| {
            present = !present;
            match present {
                true => overlay.add(&network, host, entry).unwrap(),
                false => overlay.remove(&network, host, entry),
            }
            let revision = overlay.submit(&bridge).unwrap();
            let report = runtime.block_on(revision.settled()).unwrap();
            assert_eq!(report.added() + report.deleted(), 2);
        };
        cpu_time(bencher, || (), toggle);
    });
    Ok(())
}

fn populated() -> Result<Overlay> {
    let settings = Settings::new(Ipv4Addr::new(192, 0, 2, 10).into());
    let mut overlay = Overlay::new(settings.arp_responder(true));
    for number in 0..NETWORKS {
        let network = Network::new(TunnelType::Vxlan, 1000 + u32::from(number), number + 1)?;
        overlay.add_network(&number.to_string(), network)?;
    }
    for (network, host, entry) in (0..size()).map(mac) {
        overlay.add(&network, host, FdbEntry::Flood)?;
        overlay.add(&network, host, entry)?;
    }
    Ok(overlay)
}

/// A MAC's network, host and entry.
fn mac(number: u16) -> (String, IpAddr, FdbEntry) {
    let [high, low] = number.to_be_bytes();
    let host = Ipv4Addr::from_bits(0xc612_0001 + u32::from(number / NETWORKS % HOSTS));
    let entry = FdbEntry::Mac(
        [0xfa, 0x16, 0x3e, 0, high, low].into(),
        [10, 1, high, low].into(),
    );
    ((number % NETWORKS).to_string(), host.into(), entry)
}

fn switch() -> Result<Sandbox> {
    let ovs = Sandbox::start()?;
    ovs.add_bridge(BRIDGE)?;
    Ok(ovs)
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

fn cpu_time<T>(bencher: &mut Bencher, setup: impl Fn() -> T, mut work: impl FnMut(T)) {
    let used = || {
        let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        Duration::from_micros(micros.unsigned_abs())
    };
    bencher.iter_custom(|iterations| {
        let once = |_| {
            let (input, before) = (setup(), used());
            work(input);
            used() - before
        };
        (0..iterations).map(once).sum()
    });
}
