//! Recognises a port that has been deleted and made again.

use std::fmt::Write;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::store::KnownPort;
use crate::vswitch::Interface;

const REMOTE_IP: &str = " remote_ip=";
const IFACE_ID: &str = " iface-id=";
const PEER: &str = " peer=";
/// The first release left these out of a tunnel's identity.
const EXTRAS: [&str; 2] = [" packet_type=", " exts="];

/// Where a port's packets go: a tunnel by all that the switch tells tunnels apart by, and any other
/// port by its name and what is behind it.
pub(super) fn identity(interface: &Interface) -> Arc<str> {
    let option = |key: &str| interface.options.get(key);
    let (mut text, details) = match option("remote_ip") {
        Some(remote) => (
            format!("{}{REMOTE_IP}{remote}", interface.kind),
            vec![
                (" local_ip=", option("local_ip")),
                (" dst_port=", option("dst_port")),
                (" in_key=", option("in_key").or(option("key"))),
                (" out_key=", option("out_key").or(option("key"))),
                (
                    EXTRAS[0],
                    option("packet_type").filter(|it| *it != "legacy_l2"),
                ),
                (EXTRAS[1], option("exts")),
            ],
        ),
        None => (
            interface.name.to_string(),
            vec![
                (PEER, option("peer")),
                (IFACE_ID, interface.external_ids.get("iface-id")),
            ],
        ),
    };
    for (key, value) in details {
        if let Some(value) = value {
            // Writing to a string cannot fail.
            let _ = write!(text, "{key}{value}");
        }
    }
    text.into()
}

/// The part of an identity that a port keeps under another name.
pub(super) fn core_of(identity: &str) -> &str {
    if identity.contains(REMOTE_IP) {
        let extras = EXTRAS.iter().filter_map(|key| identity.find(key)).min();
        return &identity[..extras.unwrap_or(identity.len())];
    }
    let behind = identity.rfind(IFACE_ID).or_else(|| identity.rfind(PEER));
    &identity[behind.unwrap_or_default()..]
}

/// What an identity says beside the port's name, to follow that name in a message.
pub(super) fn describe(identity: &str) -> String {
    let after = |key: &str| Some(identity.split_once(key)?.1);
    if let Some(remote) = after(REMOTE_IP).and_then(|it| it.split(' ').next()) {
        format!(" (the tunnel to {})", remote.escape_debug())
    } else if let Some(id) = after(IFACE_ID) {
        format!(" (iface-id {id:?})")
    } else {
        after(PEER).map_or_else(String::new, |peer| format!(" (patched to {peer:?})"))
    }
}

/// An interface and its identity.
pub(super) type Port<'a> = (&'a Interface, Arc<str>);

/// The ports that have just appeared, begun to work or been edited. Only such a port can take the
/// place of one that has gone: any other has been a different port all along.
#[derive(Default)]
pub(super) struct Newcomers<'a> {
    by_core: HashMap<&'a str, Vec<&'a Port<'a>>>,
    by_name: HashMap<&'a str, &'a Port<'a>>,
}

impl<'a> Newcomers<'a> {
    pub(super) fn add(&mut self, port: &'a Port<'a>) {
        self.by_core.entry(core_of(&port.1)).or_default().push(port);
        self.by_name.insert(&port.0.name, port);
    }

    /// The one port that is `gone` made again.
    pub(super) fn successor(&self, gone: &KnownPort) -> Option<&'a Port<'a>> {
        // Nothing more than its name was ever known of it.
        if gone.identity == gone.name
            && core_of(&gone.identity) == &*gone.identity
            && let Some(&port) = self.by_name.get(&*gone.name)
        {
            return Some(port);
        }
        let core = core_of(&gone.identity);
        let mut found: Vec<&Port<'_>> = self.by_core.get(core)?.clone();
        let is_from_first_release = gone.row.is_none() && core.contains(REMOTE_IP);
        // Patch ports that wait for their peers may all name one that does not exist.
        let may_be_renamed =
            core.starts_with(IFACE_ID) || core.starts_with(PEER) && gone.number.is_some();
        if !is_from_first_release && !may_be_renamed {
            found.retain(|port| port.1 == gone.identity);
        }
        let works = |port: &&Port<'_>| port.0.number().is_some();
        if found.iter().any(works) {
            found.retain(works);
        }
        if found.len() > 1 && !is_from_first_release {
            found.retain(|port| port.0.name == gone.name);
        }
        found.pop().filter(|_| found.is_empty())
    }
}
