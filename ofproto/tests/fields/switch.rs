//! A bridge that ovs-ofctl writes to, and whose dump the tests read.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use ofproto::Flow;
use ofproto::message::{Frame, Message, ReplyBody};
use ovs_sandbox::Sandbox;

const BRIDGE: &str = "br0";

/// A flow as the bytes of a dump give it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RawFlow {
    pub table: u8,
    pub priority: u16,
    pub timeouts_and_flags: [u16; 3],
    pub cookie: u64,
    pub fields: Vec<u8>,
    pub instructions: Vec<u8>,
}

impl From<&Flow> for RawFlow {
    fn from(flow: &Flow) -> Self {
        let view = flow.view();
        Self {
            table: view.table(),
            priority: view.priority(),
            timeouts_and_flags: [
                view.idle_timeout(),
                view.hard_timeout(),
                view.flags().bits(),
            ],
            cookie: view.cookie().get(),
            fields: view.matching().as_bytes().into(),
            instructions: view.instructions().as_bytes().into(),
        }
    }
}

fn u16_at(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

pub struct Switch(Sandbox);

impl Switch {
    pub fn start() -> Self {
        let sandbox = Sandbox::start().unwrap();
        sandbox.add_bridge(BRIDGE).unwrap();
        Self(sandbox)
    }

    pub fn ofctl(&self, command: &str, argument: &str) {
        self.0.ofctl([command, BRIDGE, argument]).unwrap();
    }

    pub fn add_port(&self, name: &str, number: u16) {
        self.0.add_port(BRIDGE, name, number).unwrap();
    }

    /// Has ovs-ofctl make these the only flows, and dumps them in order of table and priority.
    pub fn load(&self, lines: impl IntoIterator<Item: ToString>) -> Vec<RawFlow> {
        let file: String = lines
            .into_iter()
            .map(|line| line.to_string() + "\n")
            .collect();
        self.0.ofctl(["del-flows", BRIDGE]).unwrap();
        self.0
            .ofctl_with_input(["add-flows", BRIDGE, "-"], &file)
            .unwrap();
        let mut flows = self.dump();
        flows.sort();
        flows
    }

    /// What ovs-ofctl says of a flow that it cannot add.
    pub fn refusal(&self, line: &str) -> String {
        self.0
            .ofctl(["add-flow", BRIDGE, line])
            .unwrap_err()
            .to_string()
    }

    /// The flows as ovs-ofctl prints them.
    pub fn printed(&self) -> Vec<String> {
        self.0.dump_flows(BRIDGE).unwrap()
    }

    /// The dump as the crate decodes it, in canonical form.
    pub fn canonical_flows(&self) -> Vec<Flow> {
        let mut flows = Vec::new();
        for reply in self.dump_replies() {
            let frame = Frame::split(&mut reply[..].into()).unwrap().unwrap();
            let Message::MultipartReply(reply) = frame.message().unwrap() else {
                panic!("not a multipart reply");
            };
            let ReplyBody::Flows(entries) = reply.body() else {
                panic!("not a dump");
            };
            flows.extend(entries.into_iter().map(|entry| entry.flow().canonical()));
        }
        flows
    }

    /// The dump, read with none of the crate's decoders.
    fn dump(&self) -> Vec<RawFlow> {
        let mut flows = Vec::new();
        for reply in self.dump_replies() {
            let mut rest = &reply[16..];
            while !rest.is_empty() {
                let (entry, after) = rest.split_at(u16_at(rest, 0).into());
                let match_end = 48 + usize::from(u16_at(entry, 50));
                flows.push(RawFlow {
                    table: entry[2],
                    priority: u16_at(entry, 12),
                    timeouts_and_flags: [14, 16, 18].map(|at| u16_at(entry, at)),
                    cookie: u64::from_be_bytes(entry[24..32].try_into().unwrap()),
                    fields: entry[52..match_end].into(),
                    instructions: entry[match_end.next_multiple_of(8)..].into(),
                });
                rest = after;
            }
        }
        flows
    }

    fn dump_replies(&self) -> Vec<Vec<u8>> {
        const MULTIPART_REPLY: u8 = 19;
        let hello = [4, 0, 0, 8, 0, 0, 0, 1];
        let mut request = [0; 56];
        request[..10].copy_from_slice(&[4, 18, 0, 56, 0, 0, 0, 2, 0, 1]);
        request[16..28].fill(0xff); // Any table, port and group.
        request[48..52].copy_from_slice(&[0, 1, 0, 4]);
        let mut socket = UnixStream::connect(self.0.mgmt_socket(BRIDGE)).unwrap();
        socket.write_all(&[&hello[..], &request].concat()).unwrap();

        let mut replies = Vec::new();
        loop {
            let mut message = vec![0; 8];
            socket.read_exact(&mut message).unwrap();
            message.resize(u16_at(&message, 2).into(), 0);
            socket.read_exact(&mut message[8..]).unwrap();
            if message[1] == hello[1] {
                continue;
            }
            assert_eq!(message[1], MULTIPART_REPLY);
            let is_last = u16_at(&message, 10) == 0;
            replies.push(message);
            if is_last {
                return replies;
            }
        }
    }
}
