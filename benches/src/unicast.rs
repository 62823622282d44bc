//! The workload's unicast flows, through the OpenFlow codec.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, bail};
use bytes::BytesMut;
use ofproto::action::{Action, Instruction};
use ofproto::field::{DL_VLAN, ETH_DST, TUN_ID};
use ofproto::message::{Entries, FlowMod, FlowStats, Frame, Message, ReplyBody};
use ofproto::{BuildError, Cookie, Flow, FlowView, MacAddr, Port, PortNo};

/// Even the workload's largest flows fit in a message at this rate.
const FLOWS_IN_A_REPLY: usize = 100;

/// What differs between one unicast flow and the next.
#[derive(Clone, Copy, Debug)]
pub struct Unicast {
    /// The local VLAN that it matches.
    pub vlan: u16,
    /// The destination that it matches.
    pub mac: [u8; 6],
    /// The tunnel id that it sets.
    pub vni: u64,
    /// The tunnel's port number.
    pub port: u32,
}

impl Unicast {
    /// The flow for one MAC of a workload with 1,000 hosts and 200 networks.
    pub fn new(number: u16) -> Self {
        let (network, [high, low]) = (number % 200, number.to_be_bytes());
        Self {
            vlan: network + 1,
            mac: [0xfa, 0x16, 0x3e, 0, high, low],
            vni: 1000 + u64::from(network),
            port: 10 + u32::from(number % 1000),
        }
    }

    /// Builds and checks the flow.
    pub fn build(&self) -> Result<Flow, BuildError> {
        Flow::table(20)
            .priority(2)
            .cookie(Cookie::new(0x5eed))
            .matching(DL_VLAN, self.vlan)
            .matching(ETH_DST, MacAddr::from(self.mac))
            .pop_vlan()
            .set(TUN_ID, self.vni)
            .output(PortNo::new(self.port))
            .build()
    }

    /// What [`walk`] gives for this flow.
    pub fn tally(&self) -> u64 {
        let (fields, actions) = (2, 3);
        fields + actions + u64::from(self.port)
    }
}

/// Appends the flow-mod that adds `flow`.
pub fn encode(flow: &Flow, out: &mut BytesMut) -> Result<()> {
    Ok(Message::FlowMod(FlowMod::add(flow.view())).encode(1, out)?)
}

/// The replies in which a switch would dump these flows.
pub fn dump(flows: &[Flow]) -> Result<BytesMut> {
    let mut out = BytesMut::new();
    for part in flows.chunks(FLOWS_IN_A_REPLY) {
        let entry = |flow| FlowStats::new(Flow::view(flow), Duration::ZERO.into(), 0, 0);
        let entries: Vec<_> = part.iter().map(entry).collect();
        Message::from(ReplyBody::Flows(Entries::new(&entries))).encode(1, &mut out)?;
    }
    Ok(out)
}

/// Decodes flow-mods or a dump, down to each match field and action.
///
/// The result, by which the work is checked, is the number of fields and actions plus the sum of
/// the output ports.
pub fn walk(mut stream: BytesMut) -> Result<u64> {
    let mut tally = 0;
    while let Some(frame) = Frame::split(&mut stream)? {
        tally += match frame.message()? {
            Message::FlowMod(change) => walk_flow(change.flow()),
            Message::MultipartReply(reply) => match reply.body() {
                ReplyBody::Flows(entries) => entries.iter().map(|e| walk_flow(e.flow())).sum(),
                _ => bail!("{} holds no flows", frame.name()),
            },
            _ => bail!("{} holds no flows", frame.name()),
        };
    }
    Ok(tally)
}

fn walk_flow(flow: FlowView<'_>) -> u64 {
    let mut tally = 0;
    for field in flow.matching() {
        black_box(&(field.field(), field.value(), field.mask()));
        tally += 1;
    }
    for instruction in flow.instructions().iter() {
        if let Instruction::ApplyActions(actions) = instruction {
            for action in actions {
                tally += match black_box(&action) {
                    Action::Output(output) => match output.port() {
                        Port::Number(port) => 1 + u64::from(port.get()),
                        _ => 1,
                    },
                    _ => 1,
                };
            }
        }
    }
    tally
}
