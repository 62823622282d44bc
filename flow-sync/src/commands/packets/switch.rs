//! The private switch: its ports, its flows, and its answers about packets.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use flow_programmer::{Error, Held, Programmer};
use ofproto::PortNo;
use ovs_sandbox::Sandbox;

use super::appctl::{Answer, Appctl};
use super::packet::Packet;
use super::pass::Pass;
use super::pipeline::Pipeline;
use super::stand_ins::StandIns;
use super::tables::TableNumbers;
use crate::runtime::drive;

const BRIDGE: &str = "br-test";
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// The time that the switch takes to make them grows faster than the square of their number.
const MAX_PORTS: usize = 4000;
/// This many keep a command line well within the system's limit.
const PORTS_PER_COMMAND: usize = 2000;
/// How many calls of `ct` get the packet's state, at the first try and at the second.
const CT_CALLS: [usize; 2] = [16, 4096];
/// How often a packet may recirculate for a reason other than `ct`. A datapath allows fewer.
const MAX_RESUMPTIONS: usize = 16;
const MAX_REFUSALS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("{0}")]
    Refused(String),
    #[error(
        "this packet recirculates without end; if a flow calls ct(table=) and then matches it \
         again, add ct_state=-trk to that flow"
    )]
    Endless,
    #[error(transparent)]
    Switch(#[from] anyhow::Error),
}

pub struct PrivateSwitch {
    ovs: Sandbox,
    appctl: Appctl,
    /// The port that each of the datapath's numbers stands for.
    ports: HashMap<u32, PortNo>,
    has_all_ports: bool,
}

impl PrivateSwitch {
    pub fn start(stand_ins: &StandIns) -> Result<Self> {
        let ovs = Sandbox::start()?;
        ovs.add_bridge(BRIDGE)?;
        // Otherwise `check_pkt_larger` traces both of its outcomes. This way, the packet is small.
        ovs.appctl(["dpif/set-dp-features", BRIDGE, "check_pkt_len", "false"])?;
        // No flow may time out, nor may the switch forget a recirculation before it is followed.
        ovs.appctl(["time/stop"])?;
        let mut switch = Self {
            appctl: Appctl::connect(ovs.dir()).context("cannot reach the private switch")?,
            ovs,
            ports: HashMap::new(),
            has_all_ports: false,
        };
        (switch.make_ports(stand_ins.first()))
            .context("cannot make the ports of the packets and the groups")?;
        Ok(switch)
    }

    /// Makes those of the `wanted` ports that the bridge lacks.
    fn make_ports(&mut self, wanted: &BTreeSet<PortNo>) -> Result<()> {
        let count = wanted.iter().filter(|it| !it.is_reserved()).count();
        ensure!(
            count <= MAX_PORTS,
            "there are {count}, over the limit of {MAX_PORTS}"
        );
        let made: BTreeSet<PortNo> = self.ports.values().copied().collect();
        let missing: Vec<&PortNo> = wanted
            .difference(&made)
            .filter(|it| !it.is_reserved())
            .collect();
        for numbers in missing.chunks(PORTS_PER_COMMAND) {
            // Each `add-port` would go through all the ports before it.
            let (mut create, mut add) = (String::new(), format!("add bridge {BRIDGE} ports"));
            for n in numbers {
                create += &format!(
                    "-- --id=@i{n} create interface name=p{n} type=dummy ofport_request={n} \
                     -- --id=@p{n} create port name=p{n} interfaces=@i{n} "
                );
                add += &format!(" @p{n}");
            }
            self.ovs.vsctl(format!("{create}-- {add}").split(' '))?;
        }
        let listing = self.ovs.appctl(["dpif/show"])?;
        self.ports = listing.lines().filter_map(datapath_port).collect();
        Ok(())
    }

    /// Installs all of the files, or fails.
    pub fn load(
        &self,
        pipeline: &Pipeline<'_>,
        stand_ins: &StandIns,
        tables: &TableNumbers,
    ) -> Result<()> {
        let (bridge, driver) = Programmer::builder(BRIDGE)
            .run_dir(self.ovs.dir())
            .no_database(true)
            .monitor(false)
            .give_up_after(LOAD_TIMEOUT)
            .build()?;
        let mut transaction = bridge.transaction();
        transaction.all_or_nothing();
        let scopes = pipeline.scopes(|it| stand_ins.number_of(it), |it| tables.get(it).copied());
        for (name, contents) in scopes {
            transaction.replace(name, contents);
        }
        let installed = drive(driver, async {
            let revision = transaction.submit()?;
            bridge.start();
            Ok(revision.settled().await?)
        });
        let missing: Vec<Held> = match installed {
            Ok(report) if report.held() == 0 => return Ok(()),
            Ok(report) => report.holds().to_vec(),
            Err(error) => match error.downcast::<Error>()? {
                Error::Refused(refused) => refused,
                other => return Err(other.into()),
            },
        };
        let reasons = missing.iter().take(MAX_REFUSALS);
        let reasons: Vec<String> = reasons.map(|it| pipeline.explain(it)).collect();
        bail!(
            "the switch does not take the files:\n{}",
            reasons.join("\n")
        )
    }

    /// The packet's passes through the tables. The switch is given no real packet, so it learns nothing.
    pub fn trace(
        &mut self,
        packet: &Packet<'_>,
        stand_ins: &StandIns,
    ) -> Result<Vec<Pass>, TraceError> {
        let in_port = packet.in_port.as_ref().and_then(|it| stand_ins.number(it));
        let flow = packet.flow(in_port);
        let passes = self.follow(&flow, packet)?;
        if self.has_all_ports || !passes.iter().any(Pass::needs_all_ports) {
            return Ok(passes);
        }
        (self.make_ports(stand_ins.all()))
            .context("cannot make all of the ports, which this packet needs")?;
        self.has_all_ports = true;
        self.follow(&flow, packet)
    }

    /// Traces `flow` to its end.
    fn follow(&mut self, flow: &str, packet: &Packet<'_>) -> Result<Vec<Pass>, TraceError> {
        let mut passes = self.ask(flow, packet, 0)?;
        // The trace follows `ct` by itself, but not the recirculation after `pop_mpls` or `decap`.
        for _ in 0..MAX_RESUMPTIONS {
            let followed: BTreeSet<u32> = passes.iter().map(|it| it.recirc_id).collect();
            let Some((pass, id)) = passes.iter().find_map(|pass| {
                let id = pass.recirculations.iter().find(|it| !followed.contains(it));
                Some((pass, *id?))
            }) else {
                return Ok(passes);
            };
            let cannot = || {
                let message = "the packet recirculates at a point from which ofproto/trace cannot \
                               go on, such as after pop_mpls in a group or a clone";
                TraceError::Refused(message.to_owned())
            };
            let flow = pass.resumption(id).ok_or_else(cannot)?;
            let ct_calls = passes.iter().filter(|it| it.ct_state.is_some()).count();
            match self.ask(&flow, packet, ct_calls) {
                Err(TraceError::Refused(_)) => return Err(cannot()),
                more => passes.extend(more?),
            }
        }
        Err(TraceError::Endless)
    }

    /// Traces `flow`, which is what `packet` has become after so many calls of `ct`.
    fn ask(
        &mut self,
        flow: &str,
        packet: &Packet<'_>,
        ct_calls: usize,
    ) -> Result<Vec<Pass>, TraceError> {
        for repeats in CT_CALLS {
            let rest = (packet.ct_state.iter()).flat_map(|it| iter::repeat_n(it, repeats));
            let states = packet.ct_next.iter().skip(ct_calls).chain(rest);
            let mut arguments = vec![BRIDGE, flow];
            arguments.extend(states.flat_map(|it| ["--ct-next", it]));
            let text = match self.appctl.call("ofproto/trace", &arguments)? {
                Answer::Done(text) if !text.contains("reached the recirculation limit") => text,
                Answer::Refused(reason) => return Err(refusal(flow, &reason)),
                _ => break,
            };
            if packet.ct_state.is_none() || !text.contains("with default ct_state") {
                return Ok(Pass::parse_all(&text, &self.ports));
            }
        }
        Err(TraceError::Endless)
    }
}

/// Reads a line such as `    p7 7/3: (dummy)`, which has the OpenFlow number and then the datapath's.
fn datapath_port(line: &str) -> Option<(u32, PortNo)> {
    let numbers = line.split_whitespace().nth(1)?.strip_suffix(':')?;
    let (openflow, datapath) = numbers.split_once('/')?;
    Some((
        datapath.parse().ok()?,
        PortNo::from_u16(openflow.parse().ok()?),
    ))
}

/// The switch's `reason` quotes the `flow` that it was sent, which is not quite what the user wrote.
fn refusal(flow: &str, reason: &str) -> TraceError {
    let reason = reason
        .split_once(&format!("{flow}: "))
        .map_or(reason, |it| it.1);
    let fix = match reason {
        _ if reason.starts_with("prerequisites") => "; put its protocol, such as tcp, before it",
        _ if reason.starts_with("bad value") => "; give one exact value, with no mask",
        _ if reason.starts_with("unknown field") => "; ovs-fields(7) lists the fields",
        _ => "",
    };
    let reason = crate::output::one_line(reason.trim());
    TraceError::Refused(format!(
        "the switch cannot parse this packet: {reason}{fix}"
    ))
}
