//! What the switch says that it would do with a packet.

use std::collections::HashMap;
use std::fmt;

/// The path of one packet through the flows. It prints as `ovs-appctl ofproto/trace` shows it.
#[derive(Clone, Debug)]
pub struct Trace {
    text: String,
    outputs: Vec<String>,
}

impl Trace {
    /// `ports` is the output of `dpctl/show`, which names the datapath's ports.
    pub(crate) fn new(text: String, ports: &str) -> Self {
        let names: HashMap<&str, &str> = ports.lines().filter_map(number_and_name).collect();
        let lists = (text.lines()).filter_map(|line| line.strip_prefix("Datapath actions: "));
        let outputs = lists.flat_map(outermost).filter_map(|it| names.get(it));
        let outputs = outputs.map(|&name| name.to_owned()).collect();
        Self { text, outputs }
    }

    /// The names of the ports on which the packet leaves, in order. There are none if it is dropped.
    ///
    /// Tunnels are not among them, as the datapath has no port for each. Look for those in the text.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Reads a line such as `  port 2: tap1 (dummy)`.
fn number_and_name(line: &str) -> Option<(&str, &str)> {
    let (number, rest) = line.trim().strip_prefix("port ")?.split_once(": ")?;
    Some((number, rest.split(" (").next()?))
}

/// Splits at the commas outside brackets.
fn outermost(actions: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    actions.split(move |character| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    })
}
