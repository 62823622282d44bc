//! Dumped flows, read with none of `ofproto`'s decoders, so that they can be a witness against them.

use ofproto::Flow;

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

impl RawFlow {
    /// The flows in one part of a dump.
    pub(super) fn all_in(reply: &[u8]) -> Vec<Self> {
        const MULTIPART_REPLY: u8 = 19;
        assert_eq!(reply[1], MULTIPART_REPLY);
        let mut flows = Vec::new();
        let mut rest = &reply[16..];
        while !rest.is_empty() {
            let (entry, after) = rest.split_at(u16_at(rest, 0).into());
            let match_end = 48 + usize::from(u16_at(entry, 50));
            flows.push(Self {
                table: entry[2],
                priority: u16_at(entry, 12),
                timeouts_and_flags: [14, 16, 18].map(|at| u16_at(entry, at)),
                cookie: u64::from_be_bytes(entry[24..32].try_into().unwrap()),
                fields: entry[52..match_end].into(),
                instructions: entry[match_end.next_multiple_of(8)..].into(),
            });
            rest = after;
        }
        flows
    }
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
