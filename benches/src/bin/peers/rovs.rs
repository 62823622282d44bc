//! The unicast flow in rovs-openflow's terms.

use std::hint::black_box;

use anyhow::Result;
use bytes::{Bytes, BytesMut};
use flow_sync_benches::unicast::Unicast;
use rovs_openflow as rovs;

const MULTIPART_HEADER_LEN: usize = 8;

pub fn build(one: &Unicast) -> rovs::Flow {
    let actions = rovs::ActionList::new().pop_vlan().set_tunnel_id(one.vni);
    rovs::Flow::add()
        .table(20)
        .priority(2)
        .cookie(0x5eed)
        .match_fields(rovs::Match::new().vlan_vid(one.vlan).eth_dst(one.mac))
        .actions(actions.output(one.port))
}

pub fn encode(flow: &rovs::Flow, out: &mut BytesMut) -> Result<()> {
    let message = flow.to_message(rovs::Version::Of13, 1);
    message.header.encode(out);
    out.extend_from_slice(&message.body);
    Ok(())
}

/// As `unicast::walk`.
pub fn walk(stream: BytesMut) -> Result<u64> {
    let (mut stream, mut tally): (Bytes, _) = (stream.freeze(), 0);
    while !stream.is_empty() {
        let header = rovs::Header::decode(&mut stream)?;
        let body = stream.split_to(usize::from(header.length) - rovs::Header::SIZE);
        let mut entries = &body[MULTIPART_HEADER_LEN..];
        while !entries.is_empty() {
            let (entry, length) = rovs::FlowStatsEntry::decode(entries)?;
            entries = &entries[length..];
            let fields = black_box(&entry.match_fields);
            tally += u64::from(fields.vlan_vid.is_some()) + u64::from(fields.eth_dst.is_some());
            for instruction in entry.decoded_instructions()?.instructions() {
                if let rovs::Instruction::ApplyActions(actions) = instruction {
                    tally += actions.actions().iter().map(weigh).sum::<u64>();
                }
            }
        }
    }
    Ok(tally)
}

fn weigh(action: &rovs::Action) -> u64 {
    match black_box(action) {
        rovs::Action::Output(rovs::OutputPort::Port(port)) => 1 + u64::from(*port),
        _ => 1,
    }
}
