//! A container-network agent: `cargo run --example container_agent BRIDGE LOCAL_IP`.
//!
//! It makes its own bridge and ports, and follows one order on each line of standard input:
//!
//! ```text
//! {"pod": {"name": "web", "ip": "10.1.0.2"}}
//! {"node": {"ip": "192.0.2.11", "subnet": "10.2.0.0"}}
//! {"service": {"id": 1, "ip": "10.96.0.1", "port": 80, "backends": ["10.1.0.2", "10.2.0.2"]}}
//! {"allow": {"id": 1, "from": ["10.1.0.3"], "to": ["10.1.0.2", "10.2.0.2"], "port": 80}}
//! "start"
//! {"delete": "pod/web"}
//! ```
//!
//! Nothing is written before `"start"`, so a restart deletes nothing while the orders are replayed.
//! It prints `ready SCOPE` once an order is wholly on the switch, and `denied` for refused packets.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr};

use flow_programmer::ofproto::action::{Controller, Ct};
use flow_programmer::ofproto::field::*;
use flow_programmer::ofproto::{BucketBuilder, Cookie, Flow, Group, MacAddr, Meter, PortNo};
use flow_programmer::{BridgeSpec, Contents, PortSpec, Programmer};
use flow_programmer::{Tunnel, TunnelOptions, TunnelType};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

// The tables, in the order in which a packet meets them.
const INGRESS: u8 = 0;
const ARP: u8 = 10;
const SERVICES: u8 = 20;
const POLICY: u8 = 30;
const FORWARD: u8 = 40;

const ZONE: u16 = 100;
const DENIED_METER: u32 = 1;
/// Leaves room for the tunnel's header.
const MTU: u16 = 1450;
/// Every address has this MAC, so the pods need to know nothing of each other.
const ROUTER: MacAddr = MacAddr::new([2, 0, 0, 0, 0, 1]);

#[derive(serde::Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Pod { name: String, ip: Ipv4Addr },
    Node { ip: IpAddr, subnet: Ipv4Addr },
    Service(Service),
    Allow(Allow),
    Delete(String),
    Start,
}

#[derive(serde::Deserialize)]
struct Service {
    id: u32,
    ip: Ipv4Addr,
    port: u16,
    backends: Vec<Ipv4Addr>,
}

#[derive(serde::Deserialize)]
struct Allow {
    id: u32,
    from: Vec<Ipv4Addr>,
    to: Vec<Ipv4Addr>,
    port: u16,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, local_ip] = arguments.as_slice() else {
        return Err("usage: container_agent BRIDGE LOCAL_IP".into());
    };
    let local_ip: IpAddr = local_ip.parse()?;
    let (bridge, driver) = Programmer::builder(name)
        .owner(Cookie::new(0xc0de))
        .owned_groups(1..=9999)
        .owned_meters(1..=9)
        .build()?;
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.spawn(driver.run());
    let mut packets = bridge.packet_ins();
    runtime.spawn(async move {
        while let Some(packet) = packets.next().await {
            let what = String::from_utf8_lossy(packet.userdata());
            println!("{what} from {}", packet.in_port());
        }
    });

    let replace = |scope: String, contents: Contents| -> Result<()> {
        let mut transaction = bridge.transaction();
        transaction.replace(&scope, contents);
        let revision = transaction.submit()?;
        runtime.spawn(async move {
            match revision.installed().await {
                Ok(_) => println!("ready {scope}"),
                Err(error) => eprintln!("{error}"),
            }
        });
        Ok(())
    };
    let is_started = std::cell::Cell::new(false);
    let obey = |line: &str| match serde_json::from_str(line)? {
        Order::Pod { name, ip } => replace(format!("pod/{name}"), pod(&name, ip)?),
        Order::Node { ip, subnet } => replace(format!("node/{ip}"), node(local_ip, ip, subnet)?),
        Order::Service(it) => replace(format!("service/{}", it.id), service(&it)?),
        Order::Allow(it) => replace(format!("allow/{}", it.id), allow(&it)?),
        Order::Delete(scope) => replace(scope, Contents::default()),
        Order::Start => {
            bridge.start();
            is_started.set(true);
            Ok(())
        }
    };
    replace("base".to_owned(), base()?)?;
    for (number, line) in (1..).zip(std::io::stdin().lines()) {
        if let Err(error) = obey(&line?) {
            eprintln!("line {number}: {error}");
        }
    }
    // An empty transaction settles after all the others.
    if is_started.get() {
        runtime.block_on(bridge.transaction().submit()?.settled())?;
    }
    Ok(())
}

fn base() -> Result<Contents> {
    let tracked = |priority, state| {
        let flow = Flow::table(SERVICES).priority(priority);
        flow.ct_state(CtState::TRACKED | state, CtState::empty())
    };
    let arp_responder = (Flow::table(ARP).arp().matching(ARP_OP, 1))
        .copy(ETH_SRC, ETH_DST)
        .set(ETH_SRC, ROUTER)
        .set(ARP_OP, 2)
        .copy(ARP_SHA, ARP_THA)
        .set(ARP_SHA, ROUTER)
        .copy(ARP_TPA, REG0)
        .copy(ARP_SPA, ARP_TPA)
        .copy(REG0, ARP_SPA)
        .output(PortNo::IN_PORT);
    let deny = (Flow::table(POLICY).priority(0).meter(DENIED_METER))
        .action(Controller::new().with_userdata(b"denied"));
    let flows = [
        arp_responder.build()?,
        tracked(300, CtState::INVALID).build()?,
        tracked(200, CtState::ESTABLISHED)
            .goto_table(FORWARD)
            .build()?,
        Flow::table(SERVICES)
            .priority(0)
            .goto_table(POLICY)
            .build()?,
        deny.build()?,
    ];
    Ok(Contents::from(flows)
        .with_meters([Meter::pktps(DENIED_METER, 100).build()?])
        .with_bridge(BridgeSpec::new()))
}

fn track() -> Ct {
    Ct::new().zone(ZONE).nat().table(SERVICES)
}

/// `name` is the host's end of the pod's veth pair, whose other end has the MAC `02:00:IP`.
fn pod(name: &str, ip: Ipv4Addr) -> Result<Contents> {
    let port = PortSpec::system(name)
        .mtu(MTU)
        .external_id("ip", ip.to_string());
    let [a, b, c, d] = ip.octets();
    let from_pod = || Flow::table(INGRESS).in_port(port.port());
    let to_pod = (Flow::table(FORWARD).ip().ip_dst(ip))
        .set(ETH_SRC, ROUTER)
        .set(ETH_DST, MacAddr::new([2, 0, a, b, c, d]))
        .output(port.port());
    let flows = [
        from_pod().arp().goto_table(ARP).build()?,
        from_pod().ip().ip_src(ip).ct(track()).build()?,
        to_pod.build()?,
    ];
    Ok(Contents::from(flows).with_ports([port]))
}

fn node(local_ip: IpAddr, ip: IpAddr, subnet: Ipv4Addr) -> Result<Contents> {
    let tunnel = Tunnel::new(TunnelType::Geneve, local_ip, ip, TunnelOptions::default());
    let from_node = Flow::table(INGRESS).in_port(tunnel.port()).ip();
    let to_node = Flow::table(FORWARD).ip().ip_dst_prefix(subnet, 24);
    let flows = [
        from_node.ip_src_prefix(subnet, 24).ct(track()).build()?,
        to_node.output(tunnel.port()).build()?,
    ];
    Ok(Contents::from(flows).with_tunnels([tunnel]))
}

fn service(service: &Service) -> Result<Contents> {
    let bucket = |&backend: &Ipv4Addr| {
        BucketBuilder::new().ct(Ct::new().commit().zone(ZONE).dnat(backend).table(POLICY))
    };
    let group = Group::select(service.id).buckets(service.backends.iter().map(bucket));
    let flow = (Flow::table(SERVICES).priority(100).tcp())
        .ip_dst(service.ip)
        .dst_port(service.port)
        .group(service.id);
    Ok(Contents::from([flow.build()?]).with_groups([group.build()?]))
}

/// Rules that share an address or a port share its flow, as the programmer merges conjunctions.
fn allow(rule: &Allow) -> Result<Contents> {
    let clause = |number| {
        Flow::table(POLICY)
            .priority(100)
            .conjunction(rule.id, number, 3)
    };
    let sources = rule.from.iter().map(|&ip| clause(1).ip().ip_src(ip));
    let destinations = rule.to.iter().map(|&ip| clause(2).ip().ip_dst(ip));
    let port = clause(3).tcp().dst_port(rule.port);
    let admit = (Flow::table(POLICY).priority(100).ip().conj_id(rule.id))
        .ct(Ct::new().commit().zone(ZONE).table(FORWARD));
    let flows = sources.chain(destinations).chain([port, admit]);
    Ok(flows
        .map(|flow| flow.build())
        .collect::<std::result::Result<Contents, _>>()?)
}
