//! A fleet whose hosts publish their own ports, on a cluster of three servers.
//!
//! Two hosts are `flow-sync run` on real switches. The others are the same publisher and follower,
//! in this process and with no switch.

use std::fs;
use std::net::{IpAddr, Ipv4Addr};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use flow_programmer::database::Client;
use flow_programmer::overlay::host::{Offer, Publisher, spread};
use flow_programmer::overlay::{Fleet, Network, Overlay, Settings};
use flow_programmer::{Remote, TunnelType};
use ofproto::MacAddr;
use ovs_sandbox::{Cluster, Sandbox, wait_until};
use ovsdb_proto::{Monitor, Session, TableMonitor};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use crate::Setup;
use crate::daemon::{Running, cpu_time_of};
use crate::table::Row;

const ARRIVALS_PER_ROUND: u32 = 100;
/// Meanwhile a port comes or goes on another host this often.
const CHURN_INTERVAL: Duration = Duration::from_millis(50);
const START_INTERVAL: Duration = Duration::from_millis(30);
const UNICAST: &str = "Ucast_Macs_Remote";

/// Hosts `n` and `n + networks` are in the same networks.
#[derive(Clone, Copy)]
struct Shape {
    networks: u32,
    networks_per_host: u32,
    ports_per_network: u32,
}

impl Shape {
    fn hosts(self) -> u32 {
        2 * self.networks
    }

    fn macs(self) -> usize {
        (self.hosts() * self.networks_per_host * self.ports_per_network) as usize
    }

    fn segments(self, host: u32) -> impl Iterator<Item = u32> {
        (0..self.networks_per_host).map(move |it| 1000 + (host + 11 * it) % self.networks)
    }

    /// Each port's segment and number.
    fn ports(self, host: u32) -> impl Iterator<Item = (u32, u32)> {
        let in_segment = move |segment| (0..self.ports_per_network).map(move |_| segment);
        self.segments(host).flat_map(in_segment).zip(host << 12..)
    }

    fn offer(self, host: u32) -> Offer {
        let mut offer = Offer::default();
        for (segment, port) in self.ports(host) {
            offer.add_network(segment, &format!("net{segment}"));
            offer.add_flood(segment);
            offer.add_mac(segment, mac(port), address(10, port), 1);
        }
        offer
    }
}

pub(crate) fn measure(setup: &Setup) -> Result<Vec<Row>> {
    let [networks, networks_per_host, ports_per_network] = if setup.smoke {
        [3, 1, 2]
    } else {
        [100, 10, 10]
    };
    let shape = Shape {
        networks,
        networks_per_host,
        ports_per_network,
    };
    let cluster = Cluster::start("/usr/share/openvswitch/vtep.ovsschema", 3)?;
    let servers: Vec<Remote> =
        (cluster.remotes().iter().map(|it| it.parse())).collect::<Result<_, _>>()?;
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let real = [0, shape.networks];
    let (from, mut to) = (
        RealHost::start(real[0], shape, &cluster, setup)?,
        RealHost::start(real[1], shape, &cluster, setup)?,
    );
    let others = (0..shape.hosts()).filter(|it| !real.contains(it));
    let publishers =
        others.map(|host| Ok((host, start_host(host, shape, servers.clone(), &runtime)?)));
    let publishers: Vec<(u32, Publisher)> = publishers.collect::<Result<_>>()?;
    let rows = TableMonitor::new(UNICAST).columns(["locator"]);
    let (witness, driver) = Client::new(
        servers,
        Session::new(Monitor::new("hardware_vtep").table(rows)),
    );
    runtime.spawn(driver.run());
    let count = || witness.read(|it| it.rows(UNICAST).count());
    wait_until("the first filling", || count() == shape.macs())?;
    wait_for_rest(&cluster)?;

    let (idle, ()) = leader_load(&cluster, || {
        sleep(setup.scaled(Duration::from_secs(10)));
        Ok(())
    })?;
    let churn = runtime.spawn(churn(publishers.clone(), shape));
    let arrivals = if setup.smoke {
        2
    } else {
        ARRIVALS_PER_ROUND * setup.rounds as u32
    };
    let (busy, mut seconds) = leader_load(&cluster, || {
        (0..arrivals)
            .map(|it| from.time_arrival(it, &mut to))
            .collect::<Result<Vec<f64>>>()
    })?;
    churn.abort();
    for (host, publisher) in &publishers {
        publisher.offer(shape.offer(*host));
    }
    seconds.sort_by(f64::total_cmp);
    println!(
        "With {} hosts and {} MACs, 99% of {arrivals} ports had their flow on another host within {:.0} ms. \
         The leader took {idle:.1}% of a core at rest, and {busy:.1}% meanwhile.\n",
        shape.hosts(),
        shape.macs(),
        1e3 * seconds[(seconds.len() * 99).div_ceil(100) - 1]
    );

    let refill = |what| Row::new("Refilling an empty database", what, Vec::new());
    let mut refills = [
        "until it has every MAC",
        "until its servers rest",
        "the leader's CPU time",
    ]
    .map(refill);
    for _ in 0..setup.rounds {
        wait_until("the MACs", || count() == shape.macs())?;
        wait_for_rest(&cluster)?;
        let switch = |it: &ovsdb_proto::Replica| it.rows(UNICAST).next()?.1.get("locator").cloned();
        let (old, began) = (witness.read(switch), Instant::now());
        cluster.wipe()?;
        let is_new = || {
            witness.read(|it| {
                it.rows(UNICAST)
                    .all(|row| row.1.get("locator") != old.as_ref())
            })
        };
        wait_until("the refill", || count() == shape.macs() && is_new())?;
        refills[0].seconds.push(began.elapsed().as_secs_f64());
        wait_for_rest(&cluster)?;
        refills[1].seconds.push(began.elapsed().as_secs_f64());
        refills[2]
            .seconds
            .push(cpu_time(&cluster, cluster.leader()?)?.as_secs_f64());
    }
    to.check_macs(
        (shape.macs() / shape.networks as usize - shape.ports_per_network as usize)
            * shape.networks_per_host as usize,
    )?;
    let arrival = Row::new(
        "From a port's arrival to its flow on another host",
        "flow-sync run",
        seconds,
    );
    Ok([arrival].into_iter().chain(refills).collect())
}

fn start_host(
    host: u32,
    shape: Shape,
    mut servers: Vec<Remote>,
    runtime: &Runtime,
) -> Result<Publisher> {
    spread(&mut servers, host_address(host));
    let (publisher, work) = Publisher::new(servers.clone(), host_address(host), false);
    publisher.offer(shape.offer(host));
    let mut overlay = Overlay::new(Settings::new(host_address(host)));
    for (segment, vlan) in shape.segments(host).zip(1..) {
        overlay.add_network(
            &segment.to_string(),
            Network::new(TunnelType::Vxlan, segment, vlan)?,
        )?;
    }
    let (mut fleet, driver) = Fleet::new(servers);
    sleep(START_INTERVAL);
    runtime.spawn(work);
    runtime.spawn(driver.run());
    runtime.spawn(async move {
        while fleet.update(&mut overlay).await.is_ok() && fleet.changed().await.is_ok() {}
    });
    Ok(publisher)
}

/// It keeps out of the real hosts' networks, so that their logs show only the timed ports.
async fn churn(publishers: Vec<(u32, Publisher)>, shape: Shape) {
    let mut ticks = tokio::time::interval(CHURN_INTERVAL);
    for (host, publisher) in publishers.iter().cycle() {
        let is_elsewhere = |segment: &u32| shape.segments(0).all(|it| it != *segment);
        let mut more = shape.offer(*host);
        if let Some(segment) = shape.segments(*host).find(is_elsewhere) {
            let port = host << 12 | 0xfff;
            more.add_mac(segment, mac(port), address(10, port), 1);
        }
        for offer in [more, shape.offer(*host)] {
            ticks.tick().await;
            publisher.offer(offer);
        }
    }
}

struct RealHost {
    daemon: Running,
    ovs: Sandbox,
}

impl RealHost {
    fn start(host: u32, shape: Shape, cluster: &Cluster, setup: &Setup) -> Result<Self> {
        let ovs = Sandbox::start()?;
        let network = |id| {
            (
                format!("net{id}"),
                json!({"network_type": "vxlan", "segment_id": id}),
            )
        };
        let overlay = json!({
            "local_ip": host_address(host),
            "fdb": cluster.remotes().join(","),
            "host": {"datapath_type": "dummy", "underlay_mtu": 1500},
            "networks": Value::from_iter(shape.segments(host).map(network)),
        });
        fs::write(ovs.dir().join("overlay.json"), overlay.to_string())?;
        let mut command = ovs.command(&setup.flow_sync);
        command.current_dir(ovs.dir()).args([
            "run",
            "br-tun",
            "overlay.json",
            "--state-dir",
            "state",
        ]);
        let daemon = Running::of(&mut command)?;
        let ports = Vec::from_iter(
            shape
                .ports(host)
                .map(|(segment, port)| add_port(segment, port)),
        );
        ovs.vsctl(ports.join(" -- ").split(' '))?;
        Ok(Self { daemon, ovs })
    }

    /// The time includes the start of `ovs-vsctl`, and ends when the other switch has committed.
    fn time_arrival(&self, number: u32, to: &mut Self) -> Result<f64> {
        let port = 0xff_0000 + number;
        let filter = format!("table=20,dl_dst={}", mac(port));
        to.daemon.skip_log();
        let began = Instant::now();
        (self.ovs).vsctl(format!("--no-wait {}", add_port(1000, port)).split(' '))?;
        to.daemon.wait_for("followed the FDB: 1 added")?;
        let seconds = began.elapsed().as_secs_f64();
        let flows = to.ovs.ofctl(["dump-flows", "br-tun", &filter])?;
        ensure!(flows.contains("actions="), "there is no flow for {filter}");
        self.ovs.vsctl(["del-port", &format!("p{port}")])?;
        to.daemon.wait_for("followed the FDB: 0 added")?;
        Ok(seconds)
    }

    fn check_macs(&self, macs: usize) -> Result<()> {
        let flows = self.ovs.ofctl(["dump-flows", "br-tun", "table=20"])?;
        let found = flows.matches("dl_dst=").count();
        ensure!(found == macs, "the switch has {found} MACs, and not {macs}");
        Ok(())
    }
}

fn add_port(segment: u32, port: u32) -> String {
    format!(
        "add-port br-int p{port} -- set interface p{port} type=dummy \
         external_ids:flow-sync-network=net{segment} external_ids:attached-mac={}",
        mac(port)
    )
}

/// The percentage of a core that the leader takes during `work`.
fn leader_load<T>(cluster: &Cluster, work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let leader = cluster.leader()?;
    let (before, began) = (cpu_time(cluster, leader)?, Instant::now());
    let result = work()?;
    let share = (cpu_time(cluster, leader)? - before).div_duration_f64(began.elapsed());
    Ok((100.0 * share, result))
}

fn wait_for_rest(cluster: &Cluster) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(250);
    let total = || {
        (0..3)
            .map(|it| cpu_time(cluster, it))
            .sum::<Result<Duration>>()
    };
    let mut before = total()?;
    loop {
        sleep(PAUSE);
        let after = total()?;
        if after - std::mem::replace(&mut before, after) < PAUSE / 5 {
            return Ok(());
        }
    }
}

fn cpu_time(cluster: &Cluster, server: usize) -> Result<Duration> {
    let pid = fs::read_to_string(cluster.server(server).dir().join("ovsdb-server.pid"))?;
    cpu_time_of(pid.trim().parse()?)
}

fn mac(port: u32) -> MacAddr {
    let [_, a, b, c] = port.to_be_bytes();
    MacAddr::from([0xfa, 0x16, 0x3e, a, b, c])
}

fn host_address(host: u32) -> IpAddr {
    address(198, 18 << 16 | (host + 1))
}

fn address(first_byte: u32, number: u32) -> IpAddr {
    Ipv4Addr::from_bits(first_byte << 24 | number).into()
}
