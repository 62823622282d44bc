//! A bridge that both `ovs-ofctl` and `ofproto` write to.

use ofproto::message::{ErrorCode, FlowFilter, FlowMod, Message, RequestBody};
use ofproto::{Flow, Link, Version};
use ovs_sandbox::Sandbox;

use super::connection::{self, BRIDGE, Connection, resolve};
use super::raw_flow::RawFlow;

/// The lengths in bytes to which `tun_metadata0` and `tun_metadata1` are mapped.
const OPTION_LENGTHS: [u8; 2] = [4, 24];

#[track_caller]
pub fn parse(line: &str) -> Flow {
    line.parse()
        .unwrap_or_else(|error| panic!("{line}: {error}"))
}

/// The flow as it should be on the switch of [`Switch::start`].
pub fn linked(line: &str) -> Flow {
    let mut flow = parse(line);
    flow.fit_to_tlv_lengths(|index| OPTION_LENGTHS.get(usize::from(index)).copied());
    assert_eq!(flow.link(resolve), Link::Complete, "{line}");
    flow
}

/// Adds group 1 and meter 1, and maps `tun_metadata0` and up to options of these lengths.
pub fn add_resources(sandbox: &Sandbox, option_lengths: &[u8]) {
    let options = option_lengths.iter().enumerate().map(|(index, length)| {
        format!("{{class=0xffff,type={index},len={length}}}->tun_metadata{index}")
    });
    for (command, argument) in [
        ("add-group", "group_id=1,type=all"),
        ("add-meter", "meter=1,pktps,band=type=drop,rate=9"),
        ("add-tlv-map", &options.collect::<Vec<_>>().join(",")),
    ] {
        sandbox.ofctl([command, BRIDGE, argument]).unwrap();
    }
}

pub struct Switch {
    pub sandbox: Sandbox,
}

impl Switch {
    /// A bridge with ports `p1` to `p3`, group 1, meter 1 and two tunnel options.
    pub fn start() -> Self {
        let sandbox = connection::switch();
        add_resources(&sandbox, &OPTION_LENGTHS);
        Self { sandbox }
    }

    /// A bridge with nothing on it.
    pub fn empty() -> Self {
        let sandbox = Sandbox::start().unwrap();
        sandbox.add_bridge(BRIDGE).unwrap();
        Self { sandbox }
    }

    pub fn ofctl(&self, command: &str, argument: &str) {
        self.sandbox.ofctl([command, BRIDGE, argument]).unwrap();
    }

    pub fn add_port(&self, name: &str, number: u16) {
        self.sandbox.add_port(BRIDGE, name, number).unwrap();
    }

    /// Has `ovs-ofctl` make these the only flows, and dumps them.
    pub fn load(&self, lines: impl IntoIterator<Item: ToString>) -> Vec<Flow> {
        self.install(lines);
        self.dump()
    }

    /// The same as [`Self::load`], but the dump is read without `ofproto`.
    pub fn load_raw(&self, lines: impl IntoIterator<Item: ToString>) -> Vec<RawFlow> {
        self.install(lines);
        let request = RequestBody::Flows(FlowFilter::default());
        let mut flows = Vec::new();
        for part in Connection::open(&self.sandbox).ask(request) {
            flows.extend(RawFlow::all_in(part.as_bytes()));
        }
        flows.sort();
        flows
    }

    fn install(&self, lines: impl IntoIterator<Item: ToString>) {
        let file: String = lines
            .into_iter()
            .map(|line| line.to_string() + "\n")
            .collect();
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        self.sandbox
            .ofctl_with_input(["add-flows", BRIDGE, "-"], &file)
            .unwrap();
    }

    /// Makes these the only flows by sending their bytes, and dumps them.
    pub fn send(&self, flows: &[Flow]) -> Vec<Flow> {
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        let mut connection = Connection::open(&self.sandbox);
        for flow in flows {
            let verdict = connection.tell(Message::FlowMod(FlowMod::add(flow.view())));
            assert_eq!(verdict, Ok(()), "{flow}");
        }
        self.dump()
    }

    pub fn ofctl_in(&self, version: Version, args: &[&str]) -> String {
        let version = version.to_string();
        self.sandbox.ofctl_over(&version, args).unwrap()
    }

    /// Has `ovs-ofctl` make these the only flows, over `version`. Gives the lines that it could
    /// not add.
    pub fn load_in<'a>(&self, version: Version, lines: &'a [String]) -> Vec<&'a String> {
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        let path = self.sandbox.dir().join("lines");
        let (mut waiting, mut refused) = (vec![lines], Vec::new());
        while let Some(some) = waiting.pop() {
            std::fs::write(&path, some.join("\n")).unwrap();
            let args = ["add-flows", BRIDGE, path.to_str().unwrap()];
            match (self.sandbox.ofctl_over(&version.to_string(), args), some) {
                (Ok(_), _) => {}
                (Err(_), [line]) => refused.push(line),
                (Err(_), _) => waiting.extend(some.chunks(some.len().div_ceil(2)).rev()),
            }
        }
        refused
    }

    /// Makes these the only flows by sending them in `version`. Gives the switch's refusals.
    pub fn send_in<'a>(&self, version: Version, flows: &'a [Flow]) -> Vec<(&'a Flow, ErrorCode)> {
        self.sandbox.ofctl(["del-flows", BRIDGE]).unwrap();
        let mut connection = Connection::open_in(&self.sandbox, version);
        let mut add = |flow: &Flow| connection.tell(Message::FlowMod(FlowMod::add(flow.view())));
        let refusal = |flow| Some((flow, add(flow).err()?));
        flows.iter().filter_map(refusal).collect()
    }

    /// As [`Self::dump`], in `version`.
    pub fn dump_in(&self, version: Version) -> Vec<Flow> {
        let mut flows = Connection::open_in(&self.sandbox, version).flows(FlowFilter::default());
        flows.sort_by_key(|flow| (flow.view().table(), flow.view().priority()));
        flows
    }

    /// The flows as `ovs-ofctl` prints them in `version`, sorted.
    pub fn printed_in(&self, version: Version) -> Vec<String> {
        let dump = self.ofctl_in(version, &["--no-stats", "--no-names", "dump-flows", BRIDGE]);
        let mut lines: Vec<_> = dump.lines().map(|line| line.trim().to_owned()).collect();
        lines.sort();
        lines
    }

    /// What `ovs-ofctl` says of a flow that it cannot add.
    pub fn refusal(&self, line: &str) -> String {
        let result = self.sandbox.ofctl(["add-flow", BRIDGE, line]);
        result.unwrap_err().to_string()
    }

    /// The flows, byte for byte, in order of table and priority.
    pub fn dump(&self) -> Vec<Flow> {
        let mut flows = Connection::open(&self.sandbox).flows(FlowFilter::default());
        flows.sort_by_key(|flow| (flow.view().table(), flow.view().priority()));
        flows
    }

    /// The flows in canonical form.
    pub fn canonical_flows(&self) -> Vec<Flow> {
        let flows = self.dump();
        flows.iter().map(|flow| flow.view().canonical()).collect()
    }

    /// The flows as `ovs-ofctl` prints them.
    pub fn printed(&self) -> Vec<String> {
        self.sandbox.dump_flows(BRIDGE).unwrap()
    }
}
