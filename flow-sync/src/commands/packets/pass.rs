//! One pass of a packet through the tables, read from the text of `ofproto/trace`.

use std::collections::{BTreeSet, HashMap};

use ofproto::PortNo;

use super::words;

const NO_SUCH_PORT: &str = ">> Nonexistent output port";

#[derive(Default)]
pub struct Pass {
    /// The recirculation that began it. That of the first pass is 0.
    pub recirc_id: u32,
    /// What `ct` returned, if that began it.
    pub ct_state: Option<String>,
    /// The lines that tell of the tables and their actions.
    pub lines: Vec<String>,
    /// The ports in its datapath actions.
    pub outputs: BTreeSet<PortNo>,
    /// The ports that its actions name and that are not plain ports of the switch: the controller, the
    /// bridge's own, and any that has not been made.
    pub named_outputs: BTreeSet<PortNo>,
    pub recirculations: Vec<u32>,
    /// Why the switch gave up, and dropped the packet.
    pub failure: Option<String>,
    final_flow: String,
}

impl Pass {
    /// `ports` has the port that each of the datapath's numbers stands for.
    pub fn parse_all(trace: &str, ports: &HashMap<u32, PortNo>) -> Vec<Self> {
        let (mut passes, mut pass) = (Vec::new(), Self::default());
        let mut is_in_tables = false;
        for line in trace.lines() {
            if let Some(flow) = line.strip_prefix("Flow: ") {
                let id = flow
                    .strip_prefix("recirc_id=")
                    .and_then(|it| it.split(',').next());
                pass.recirc_id = id.and_then(hexadecimal).unwrap_or(0);
                (pass.final_flow, is_in_tables) = (flow.to_owned(), true);
            } else if let Some(flow) = line.strip_prefix("Final flow: ") {
                is_in_tables = false;
                if flow != "unchanged" {
                    pass.final_flow = flow.to_owned();
                }
            } else if is_in_tables {
                pass.lines.push(line.to_owned());
            } else if let Some(actions) = line.strip_prefix("Datapath actions: ") {
                pass.read_datapath_actions(actions, ports);
            } else if line.starts_with("Translation failed") {
                pass.failure = Some(line.to_owned());
            } else if line.starts_with("recirc(") {
                passes.push(std::mem::take(&mut pass));
                let state = line
                    .split_once("ct_state=")
                    .and_then(|it| it.1.split(' ').next());
                pass.ct_state = state.map(str::to_owned);
            }
        }
        passes.push(pass);

        // The trace follows a `ct` even if its pass then fails, but a datapath never gets that far.
        let mut reached = BTreeSet::from_iter(passes.first().map(|it| it.recirc_id));
        passes.retain(|pass| {
            let is_reached = reached.contains(&pass.recirc_id);
            reached.extend(pass.recirculations.iter().filter(|_| is_reached));
            is_reached
        });
        for pass in passes.iter_mut().filter(|it| it.failure.is_none()) {
            pass.named_outputs = named_outputs(&pass.lines);
        }
        passes
    }

    fn read_datapath_actions(&mut self, actions: &str, ports: &HashMap<u32, PortNo>) {
        let mut lists = vec![actions];
        while let Some(list) = lists.pop() {
            for action in words::split(list) {
                match action.strip_suffix(')').and_then(|it| it.split_once('(')) {
                    // A datapath with no `clone` gets `sample(sample=100.0%,actions(...))`.
                    Some(("clone" | "sample" | "actions", inner)) => lists.push(inner),
                    Some(("recirc", id)) => self.recirculations.extend(hexadecimal::<u32>(id)),
                    Some(_) => {}
                    None => {
                        (self.outputs).extend(action.parse().ok().and_then(|it| ports.get(&it)))
                    }
                }
            }
        }
    }

    /// Whether the outcome may depend on ports that the switch lacks, beyond a plain output to one.
    pub fn needs_all_ports(&self) -> bool {
        let mut previous = "";
        self.lines.iter().map(|it| it.trim()).any(|line| {
            let is_unexplained = line == NO_SUCH_PORT && output_of(previous).is_none();
            previous = line;
            is_unexplained
                || line.starts_with("bundle")
                || line.starts_with("output(")
                || output_of(line)
                    .is_some_and(|it| [PortNo::FLOOD, PortNo::ALL, PortNo::NORMAL].contains(&it))
        })
    }

    /// The flow to trace for the pass that follows its recirculation `id`.
    ///
    /// There is none after a bucket or a clone, as the final flow then lacks the changes made there.
    pub fn resumption(&self, id: u32) -> Option<String> {
        let is_fork = |line: &String| {
            let line = line.trim_start();
            line.starts_with("bucket ") || line.starts_with("clone(")
        };
        // The switch prints these two, and does not take them back.
        let is_printed_only = |field: &&str| *field == "eth" || field.starts_with("recirc_id=");
        let fields: Vec<&str> = (words::split(&self.final_flow))
            .filter(|it| !is_printed_only(it))
            .collect();
        (!self.lines.iter().any(is_fork)).then(|| format!("recirc_id={id},{}", fields.join(",")))
    }
}

/// The controller is read from here, as a trace has no datapath action for `controller(pause)`. It has
/// one for an expired TTL, which a controller gets only on request.
fn named_outputs(lines: &[String]) -> BTreeSet<PortNo> {
    let mut ports = BTreeSet::new();
    let mut lines = lines.iter().map(|it| it.trim()).peekable();
    while let Some(line) = lines.next() {
        let next = lines.peek().copied().unwrap_or_default();
        ports.extend(output_of(line).filter(|&port| match port {
            PortNo::CONTROLLER => true,
            PortNo::LOCAL => !next.starts_with(">>"),
            _ => next == NO_SUCH_PORT && port.get() != 0 && !port.is_reserved(),
        }));
    }
    ports
}

/// The port of an action such as `output:7` or `FLOOD`, or the one that the switch found in a register.
pub fn output_of(line: &str) -> Option<PortNo> {
    if let Some(number) = (line.strip_prefix("output:")).or(line.strip_prefix("-> output port is "))
    {
        return number.parse().ok().map(PortNo::from_u16);
    }
    match line.split([':', '(']).next()? {
        "CONTROLLER" | "controller" => Some(PortNo::CONTROLLER),
        "LOCAL" => Some(PortNo::LOCAL),
        "FLOOD" => Some(PortNo::FLOOD),
        "ALL" => Some(PortNo::ALL),
        "NORMAL" => Some(PortNo::NORMAL),
        _ => None,
    }
}

pub fn hexadecimal<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let number = u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
    number.try_into().ok()
}
