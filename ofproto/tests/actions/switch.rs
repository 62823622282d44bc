//! A bridge that both `ovs-ofctl` and this crate write to.

use ofproto::message::{FlowFilter, FlowMod, Message};
use ofproto::{Flow, Link};
use ovs_sandbox::Sandbox;

use crate::connection::{self, BRIDGE, Connection, resolve};

/// The lengths in bytes to which `tun_metadata0` and `tun_metadata1` are mapped.
const OPTION_LENGTHS: [u8; 2] = [4, 24];

pub fn parse(line: &str) -> Flow {
    line.parse()
        .unwrap_or_else(|error| panic!("{line}: {error}"))
}

/// The flow as it should be on a [`Switch`].
pub fn linked(line: &str) -> Flow {
    let mut flow = parse(line);
    flow.fit_to_tlv_lengths(|index| OPTION_LENGTHS.get(usize::from(index)).copied());
    assert_eq!(flow.link(resolve), Link::Complete, "{line}");
    flow
}

/// It has ports `p1` to `p3`, group 1, meter 1 and two tunnel options.
pub struct Switch {
    pub sandbox: Sandbox,
    connection: Connection,
}

impl Switch {
    pub fn start() -> Self {
        let sandbox = connection::switch();
        let options = OPTION_LENGTHS.iter().enumerate().map(|(index, length)| {
            format!("{{class=0xffff,type={index},len={length}}}->tun_metadata{index}")
        });
        for (command, argument) in [
            ("add-group", "group_id=1,type=all"),
            ("add-meter", "meter=1,pktps,band=type=drop,rate=9"),
            ("add-tlv-map", &options.collect::<Vec<_>>().join(",")),
        ] {
            sandbox.ofctl([command, BRIDGE, argument]).unwrap();
        }
        let connection = Connection::open(&sandbox);
        Self {
            sandbox,
            connection,
        }
    }

    /// Has `ovs-ofctl` make these the only flows, and dumps them.
    pub fn load(&mut self, lines: impl IntoIterator<Item: ToString>) -> Vec<Flow> {
        let file: String = lines
            .into_iter()
            .map(|line| line.to_string() + "\n")
            .collect();
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        self.sandbox
            .ofctl_with_input(["add-flows", BRIDGE, "-"], &file)
            .unwrap();
        self.dump()
    }

    /// Makes these the only flows by sending their bytes, and dumps them.
    pub fn send(&mut self, flows: &[Flow]) -> Vec<Flow> {
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        for flow in flows {
            let verdict = self
                .connection
                .tell(Message::FlowMod(FlowMod::add(flow.view())));
            assert_eq!(verdict, Ok(()), "{flow}");
        }
        self.dump()
    }

    /// The flows, byte for byte, in order of table and priority.
    pub fn dump(&mut self) -> Vec<Flow> {
        let mut flows = self.connection.flows(FlowFilter::default());
        flows.sort_by_key(|flow| (flow.view().table(), flow.view().priority()));
        flows
    }
}
