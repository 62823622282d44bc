//! The flows of a dump as JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

const DEFAULT_PRIORITY: u16 = 0x8000;
const FLAGS: [&str; 5] = [
    "send_flow_rem",
    "check_overlap",
    "reset_counts",
    "no_packet_counts",
    "no_byte_counts",
];

#[derive(Debug, Default, Serialize)]
pub struct JsonFlow<'a> {
    /// There is none for a name that only files have used.
    table: Option<u8>,
    table_name: Option<String>,
    priority: u16,
    /// In hexadecimal, as many readers of JSON round a number with 64 bits.
    cookie: &'a str,
    #[serde(rename = "match")]
    matching: String,
    actions: &'a str,
    idle_timeout: u16,
    hard_timeout: u16,
    importance: u16,
    flags: Vec<&'a str>,
}

/// It goes by the text, so that it also serves a flow that no file could hold. Names are printed
/// with their separators escaped.
pub fn json_flows<'a>(dump: &'a str, tables: &BTreeMap<Arc<str>, u8>) -> Vec<JsonFlow<'a>> {
    let is_flow = |line: &&str| {
        let others = ["#", "{", "group_id=", "meter="];
        !others.iter().any(|it| line.starts_with(it))
    };
    let lines = dump.lines().filter(is_flow);
    lines.map(|line| split(line, tables)).collect()
}

fn split<'a>(line: &'a str, tables: &BTreeMap<Arc<str>, u8>) -> JsonFlow<'a> {
    let mut flow = JsonFlow {
        table: Some(0),
        priority: DEFAULT_PRIORITY,
        cookie: "0x0",
        ..JsonFlow::default()
    };
    let (line, _) = line.split_once(" #").unwrap_or((line, ""));
    let (head, actions) = line.split_once("actions=").unwrap_or((line, ""));
    let mut fields = Vec::new();
    for word in head.split([',', ' ']) {
        let number = |text: &str| text.parse().unwrap_or_default();
        match word.split_once('=').unwrap_or((word, "")) {
            ("", _) => {}
            ("table", table) if table.parse::<u8>().is_ok() => flow.table = table.parse().ok(),
            ("table", name) => {
                let name = serde_json::from_str(name).unwrap_or_else(|_| name.to_owned());
                flow.table = tables.get(&*name).copied();
                flow.table_name = Some(name);
            }
            ("cookie", cookie) => flow.cookie = cookie,
            ("priority", value) => flow.priority = number(value),
            ("idle_timeout", value) => flow.idle_timeout = number(value),
            ("hard_timeout", value) => flow.hard_timeout = number(value),
            ("importance", value) => flow.importance = number(value),
            _ if FLAGS.contains(&word) => flow.flags.push(word),
            _ => fields.push(word),
        }
    }
    flow.matching = fields.join(",");
    flow.actions = actions;
    flow
}
