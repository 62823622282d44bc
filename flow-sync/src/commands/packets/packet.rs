//! One packet in `ofproto/trace`'s syntax. The switch parses all but its port and its conntrack states.

use ofproto::field::{CT_STATE, CtState};
use ofproto::{Match, Port, PortNo};

use super::words::{self, Fault};

const CT_FLAGS: [(&str, CtState); 8] = [
    ("trk", CtState::TRACKED),
    ("new", CtState::NEW),
    ("est", CtState::ESTABLISHED),
    ("rel", CtState::RELATED),
    ("rpl", CtState::REPLY),
    ("inv", CtState::INVALID),
    ("snat", CtState::SRC_NAT),
    ("dnat", CtState::DST_NAT),
];

#[derive(Default)]
pub struct Packet<'a> {
    pub text: &'a str,
    pub in_port: Option<Port>,
    fields: Vec<&'a str>,
    /// What the first calls of `ct` return, from `--ct-next`.
    pub ct_next: Vec<String>,
    /// What every other call returns.
    pub ct_state: Option<String>,
}

impl<'a> Packet<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Fault<'a>> {
        let mut packet = Self {
            text,
            ..Self::default()
        };
        let mut words = words::split(text).peekable();
        while let Some(word) = words.next() {
            let (key, value) = key_and_value(word);
            let fault = |message: &str| Err(Fault::at(word, message));
            match key {
                "in_port" | "in_port_oxm" | "ct_state" if value.is_empty() => {
                    return fault("the value is missing; write it after `=`, with no spaces");
                }
                "in_port" | "in_port_oxm" if packet.in_port.is_some() => {
                    return fault("the packet has an in_port already; keep one");
                }
                "in_port" | "in_port_oxm" => packet.in_port = Some(words::port(value)?),
                "ct_state" if packet.ct_state.is_some() => {
                    return fault("the packet has a ct_state already; use --ct-next for each ct");
                }
                "ct_state" => packet.ct_state = ct_state(word, value)?,
                "--ct-next" => {
                    let mut flags = Vec::from_iter(Some(value).filter(|it| !it.is_empty()));
                    let is_state = |it: &&str| parse_ct_flags(it).is_some();
                    flags.extend(std::iter::from_fn(|| words.next_if(is_state)));
                    let state = ct_state(word, &flags.join("|"))?;
                    let message = "ct always tracks the packet; write a state such as trk,est";
                    packet.ct_next.push(state.ok_or(Fault::at(word, message))?);
                }
                // A generated packet would make the switch learn, and change the next one's result.
                "-generate" | "--generate" => {}
                _ if key.starts_with('-') => {
                    return fault("the only option is --ct-next; remove this");
                }
                "recirc_id" => return fault("the switch sets recirc_id itself; remove it"),
                _ if key.contains('(') => {
                    return fault(
                        "this is the datapath's syntax; write fields as in a flow's match",
                    );
                }
                _ => packet.fields.push(word),
            }
        }
        Ok(packet)
    }

    /// The packet as the switch takes it, when its port has this number.
    pub fn flow(&self, in_port: Option<PortNo>) -> String {
        let mut fields = Vec::from_iter(in_port.map(|it| format!("in_port={it}")));
        // With no hash, a select group recirculates for one, and the trace stops there.
        if !self
            .fields
            .iter()
            .any(|it| key_and_value(it).0 == "dp_hash")
        {
            fields.push("dp_hash=1".to_owned());
        }
        // In a flow, `tp_dst` serves every protocol. The trace takes it only for TCP.
        let protocol = self.fields.iter().find_map(|&field| match field {
            "udp" | "udp6" | "nw_proto=17" | "ip_proto=17" => Some("udp"),
            "sctp" | "sctp6" | "nw_proto=132" | "ip_proto=132" => Some("sctp"),
            _ => None,
        });
        for &field in &self.fields {
            fields.push(match protocol.zip(field.strip_prefix("tp_")) {
                Some((protocol, rest)) => format!("{protocol}_{rest}"),
                None => field.to_owned(),
            });
        }
        fields.join(",")
    }
}

fn key_and_value(word: &str) -> (&str, &str) {
    word.split_once(['=', ':']).unwrap_or((word, ""))
}

/// The state as `--ct-next` spells it. `-trk` gives none, as every packet starts so.
fn ct_state<'a>(word: &'a str, text: &str) -> Result<Option<String>, Fault<'a>> {
    let message = "this needs a conntrack state, such as trk|est; \
                   the flags are trk, new, est, rel, rpl, inv, snat and dnat";
    let state = parse_ct_flags(text).ok_or_else(|| Fault::at(word, message))?;
    let flags = (CT_FLAGS.iter()).filter(|it| (state | CtState::TRACKED).contains(it.1));
    let names: Vec<&str> = flags.map(|it| it.0).collect();
    Ok((!state.is_empty()).then(|| names.join(",")))
}

/// The flags that are set. Quotes are left over from a command line.
fn parse_ct_flags(text: &str) -> Option<CtState> {
    let text = text.replace(['"', '\''], "").replace(',', "|");
    let matching: Match = format!("ct_state={text}").parse().ok()?;
    let bits = matching.view().get(CT_STATE)?.value().try_into().ok()?;
    CtState::from_bits(u32::from_be_bytes(bits))
}
