//! A standalone ovsdb-server with one bridge, and the part of ovs-vswitchd that numbers its ports.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::Value;

use super::rules::{BRIDGE, Port, Ports};
use super::script::Event;

const SCHEMA: &str = concat!(
    r#"{"name":"Open_vSwitch","tables":{"#,
    r#""Open_vSwitch":{"columns":{"cur_cfg":{"type":"integer"},"next_cfg":{"type":"integer"}}},"#,
    r#""Bridge":{"columns":{"name":{"type":"string"},"fail_mode":{"type":{"key":"string","min":0}},"#,
    r#""controller":{"type":{"key":"uuid","min":0,"max":"unlimited"}},"#,
    r#""ports":{"type":{"key":"uuid","min":0,"max":"unlimited"}}}},"#,
    r#""Controller":{"columns":{"target":{"type":"string"}}},"#,
    r#""Port":{"columns":{"interfaces":{"type":{"key":"uuid","max":"unlimited"}}}},"#,
    r#""Interface":{"columns":{"name":{"type":"string"},"type":{"type":"string"},"#,
    r#""ofport":{"type":{"key":"integer","min":0}},"#,
    r#""options":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}},"#,
    r#""external_ids":{"type":{"key":"string","value":"string","min":0,"max":"unlimited"}}}}}}"#,
);
/// Rows of different tables share their ids, which nothing compares across tables.
const ROOT: u32 = 1;
const FAILED: i64 = -1;

/// A port and its interface.
#[derive(Clone, Debug, PartialEq)]
struct Row {
    port: Port,
    /// The columns that never change, as JSON members.
    fixed: String,
    ofport: Option<i64>,
    request: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Tables {
    rows: BTreeMap<u32, Row>,
    cur_cfg: i64,
    next_cfg: i64,
    standalone: bool,
    /// The row of the bridge's controller.
    controller: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Database {
    pub(super) output: Vec<Bytes>,
    /// Whether ovs-vswitchd has yet to act on a change.
    pub(super) unapplied: bool,
    contents: Tables,
    /// The monitor's id, and what it has been told.
    monitor: Option<(Value, Tables)>,
    last_row: u32,
    last_controller: u32,
    /// A freed number is avoided until the switch restarts.
    last_number: i64,
}

impl Database {
    pub(super) fn new(standalone: bool) -> Self {
        let mut database = Self::default();
        database.contents.standalone = standalone;
        database
    }

    pub(super) fn ports(&self) -> Ports {
        let number = |row: &Row| u16::try_from(row.ofport?).ok();
        let rows = self.contents.rows.values();
        rows.map(|row| (row.port, number(row))).collect()
    }

    pub(super) fn disconnect(&mut self) {
        self.monitor = None;
    }

    pub(super) fn disturb(&mut self, event: Event) {
        match event {
            Event::Plug(port, number) => self.plug(port, number.into()),
            Event::Break(port) => self.plug(port, FAILED),
            Event::Unplug(port) => self.contents.rows.retain(|_, row| row.port != port),
            Event::RestartSwitch | Event::ExitSwitch => self.last_number = 0,
            Event::Flush => return self.toggle_controller(),
            Event::RestartDatabase => self.disconnect(),
            _ => return,
        }
        self.unapplied = true;
        self.publish();
    }

    /// This is what sets a flush off. A standalone bridge gives itself its default flow only while
    /// it has no controller, so it gets one for just a moment.
    fn toggle_controller(&mut self) {
        for _ in 0..=usize::from(self.contents.standalone) {
            self.last_controller += 1;
            let had = self.contents.controller.is_some();
            self.contents.controller = (!had).then_some(self.last_controller);
            self.publish();
        }
    }

    fn plug(&mut self, port: Port, number: i64) {
        let rows = &mut self.contents.rows;
        let holds = |row: &&Row| number != FAILED && row.request == Some(number);
        let holder = rows.values().find(holds).map(|row| row.port);
        let existing = rows.values_mut().find(|row| row.port == port);
        let vacated = match (existing, holder) {
            (Some(row), None) => return row.request = Some(number),
            (existing, _) => existing.and_then(|row| row.request),
        };
        rows.retain(|_, row| row.port != port && Some(row.port) != holder);
        self.insert(port, String::new(), Some(number));
        if let Some(holder) = holder.filter(|&holder| holder != port && vacated.is_some()) {
            self.insert(holder, String::new(), vacated);
        }
    }

    fn insert(&mut self, port: Port, more_columns: String, request: Option<i64>) {
        self.last_row += 1;
        let row = Row {
            port,
            fixed: format!(r#""name":"{}"{more_columns}"#, port.name()),
            ofport: None,
            request,
        };
        self.contents.rows.insert(self.last_row, row);
    }

    pub(super) fn reconfigure(&mut self) {
        let taken: Vec<_> = self.contents.rows.values().map(|row| row.ofport).collect();
        for row in self.contents.rows.values_mut() {
            row.ofport = row.request.or(row.ofport).or_else(|| {
                self.last_number = (self.last_number + 1..).find(|&n| !taken.contains(&Some(n)))?;
                Some(self.last_number)
            });
        }
        (self.contents.cur_cfg, self.unapplied) = (self.contents.next_cfg, false);
        self.publish();
    }

    pub(super) fn handle(&mut self, bytes: &[u8]) {
        let request: Value = serde_json::from_slice(bytes).expect("a valid request");
        let params = request["params"].as_array().map_or(&[][..], Vec::as_slice);
        let result = match request["method"].as_str() {
            None => return,
            Some("get_schema") => SCHEMA.to_owned(),
            // A standalone database keeps no history, and so always sends everything.
            Some("monitor_cond_since") => {
                self.monitor = Some((params[1].clone(), self.contents.clone()));
                format!("[false,{},{}]", id(0), self.contents.since(None))
            }
            Some("transact") => format!("[{}]", self.transact(&params[1..]).join(",")),
            Some(_) => "{}".to_owned(),
        };
        let id = &request["id"];
        let reply = format!(r#"{{"id":{id},"result":{result},"error":null}}"#);
        self.output.push(reply.into());
    }

    fn transact(&mut self, operations: &[Value]) -> Vec<String> {
        let before = self.contents.clone();
        let mut results: Vec<String> = operations.iter().map(|op| self.operate(op)).collect();
        if self.ports().len() < self.contents.rows.len() {
            // A duplicate name fails the commit, after every operation has succeeded.
            results.push(r#"{"error":"constraint violation"}"#.to_owned());
            self.contents = before;
        }
        self.unapplied = true;
        self.publish();
        results
    }

    fn operate(&mut self, operation: &Value) -> String {
        let text = |member: &str| operation[member].as_str().unwrap_or_default();
        let (row, mutation) = (&operation["row"], &operation["mutations"][0]);
        match (text("op"), text("table")) {
            ("wait", _) => return "{}".to_owned(),
            ("insert", table) => {
                let port = row["name"].as_str().and_then(Port::named);
                if let Some(port) = port.filter(|_| table == "Interface") {
                    let columns = ["type", "options", "external_ids"];
                    let columns = columns.map(|name| format!(r#","{name}":{}"#, row[name]));
                    self.insert(port, columns.concat(), None);
                }
                return format!(r#"{{"uuid":["uuid",{}]}}"#, id(self.last_row));
            }
            ("mutate", "Bridge") if mutation[1] == "delete" => {
                let listed = mutation[2].to_string();
                (self.contents.rows).retain(|&row, _| !listed.contains(&id(row)));
            }
            ("mutate", "Open_vSwitch") => self.contents.next_cfg += 1,
            _ => {}
        }
        r#"{"count":1}"#.to_owned()
    }

    fn publish(&mut self) {
        if let Some((monitor, told)) = &mut self.monitor
            && *told != self.contents
        {
            let params = format!("[{monitor},{},{}]", id(0), self.contents.since(Some(told)));
            let update = format!(r#"{{"id":null,"method":"update3","params":{params}}}"#);
            self.output.push(update.into());
            *told = self.contents.clone();
        }
    }
}

impl Tables {
    /// The table updates that bring a monitor from `told` to here.
    fn since(&self, told: Option<&Self>) -> String {
        let (new, changed) = told.map_or(("initial", "initial"), |_| ("insert", "modify"));
        let none = BTreeMap::new();
        let old = told.map_or(&none, |told| &told.rows);
        let entry = |row, kind, body: &str| format!(r#"{}:{{"{kind}":{body}}}"#, id(row));
        let (mut ports, mut interfaces, mut toggled) = (Vec::new(), Vec::new(), Vec::new());
        for &gone in old.keys().filter(|row| !self.rows.contains_key(row)) {
            ports.push(entry(gone, "delete", "null"));
            interfaces.push(entry(gone, "delete", "null"));
            toggled.push(format!(r#"["uuid",{}]"#, id(gone)));
        }
        for (&row, now) in &self.rows {
            let ofport = (now.ofport).map_or(r#"["set",[]]"#.into(), |n| n.to_string());
            match old.get(&row) {
                Some(was) if was.ofport == now.ofport => {}
                Some(_) => {
                    interfaces.push(entry(row, changed, &format!(r#"{{"ofport":{ofport}}}"#)))
                }
                None => {
                    let uuid = format!(r#"["uuid",{}]"#, id(row));
                    let columns = format!(r#"{{{},"ofport":{ofport}}}"#, now.fixed);
                    ports.push(entry(row, new, &format!(r#"{{"interfaces":{uuid}}}"#)));
                    interfaces.push(entry(row, new, &columns));
                    toggled.push(uuid);
                }
            }
        }
        let fail_mode = if self.standalone {
            "standalone"
        } else {
            "secure"
        };
        let identity = format!(r#""name":"{BRIDGE}","fail_mode":"{fail_mode}","#);
        let identity = told.map_or(identity.as_str(), |_| "");
        let was = told.and_then(|told| told.controller);
        let controllers = [was, self.controller].into_iter().flatten();
        let controllers = controllers.filter(|_| was != self.controller);
        let controllers: Vec<_> = controllers
            .map(|it| format!(r#"["uuid",{}]"#, id(it)))
            .collect();
        let bridge = format!(
            r#"{{{identity}"controller":["set",[{}]],"ports":["set",[{}]]}}"#,
            controllers.join(","),
            toggled.join(",")
        );
        let root = format!(
            r#"{{"cur_cfg":{},"next_cfg":{}}}"#,
            self.cur_cfg, self.next_cfg
        );
        format!(
            r#"{{"Open_vSwitch":{{{}}},"Bridge":{{{}}},"Port":{{{}}},"Interface":{{{}}}}}"#,
            entry(ROOT, changed, &root),
            entry(ROOT, changed, &bridge),
            ports.join(","),
            interfaces.join(","),
        )
    }
}

/// A UUID, in quotes.
fn id(row: u32) -> String {
    format!(r#""00000000-0000-0000-0000-{row:012x}""#)
}
