//! The rows that a hold reads, and the transactions of its steps.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use flow_programmer::HOLD_MARK;
use flow_programmer::ovsdb_proto::{
    Atom, Condition, Datum, Monitor, Mutation, Operation, Replica, Row, TableMonitor, Transaction,
    Uuid, Values,
};

use super::SWITCH_PATIENCE;
use super::mark::{Mark, Original};

pub(super) const ROOT: &str = "Open_vSwitch";
const FLAG: &str = "flow-restore-wait";
/// A step is taken only if these are as they were read.
const CHECKED: [&str; 3] = ["other_config", "external_ids", "next_cfg"];

pub(super) fn monitor() -> Monitor {
    let root = ["cur_cfg", "next_cfg", "external_ids", "other_config"];
    Monitor::new(ROOT)
        .table(TableMonitor::new(ROOT).columns(root))
        .table(TableMonitor::new("Bridge").columns(["name", "controller", "fail_mode"]))
        .table(TableMonitor::new("Controller").columns(["target", "type"]))
}

pub(super) struct Primary {
    pub(super) bridge: String,
    /// Whether the bridge's fail mode is secure.
    pub(super) is_secure: bool,
    row: Uuid,
    original: Original,
}

pub(super) struct Settings {
    pub(super) is_flag_set: bool,
    pub(super) mark: Option<Mark>,
    pub(super) bridges: BTreeSet<String>,
    pub(super) primaries: Vec<Primary>,
    next_cfg: i64,
    as_read: Values,
}

impl Settings {
    pub(super) fn read(replica: &Replica) -> Self {
        let root = replica.rows(ROOT).next().map(|(_, row)| row);
        let (mut bridges, mut primaries) = (BTreeSet::new(), Vec::new());
        for (_, bridge) in replica.rows("Bridge") {
            let name = text(bridge, "name").unwrap_or_default();
            let rows = bridge.get("controller").map_or(&[][..], Datum::members);
            for row in rows.iter().filter_map(Atom::as_uuid) {
                let controller = replica.row("Controller", row).filter(|it| is_primary(it));
                primaries.extend(controller.map(|it| Primary {
                    bridge: name.to_owned(),
                    is_secure: text(bridge, "fail_mode") == Some("secure"),
                    row,
                    original: Original {
                        row: row.to_string(),
                        kind: text(it, "type").map(str::to_owned),
                    },
                }));
            }
            bridges.insert(name.to_owned());
        }
        primaries.sort_by(|a, b| a.bridge.cmp(&b.bridge));
        let column = |name| {
            root.and_then(|it| it.get(name).cloned())
                .unwrap_or(Datum::empty())
        };
        Self {
            is_flag_set: root.is_some_and(is_flag_set),
            mark: root
                .and_then(|it| entry(it, "external_ids", HOLD_MARK))
                .map(Mark::parse),
            bridges,
            primaries,
            next_cfg: column("next_cfg").as_integer().unwrap_or_default(),
            as_read: (CHECKED.into_iter()).fold(Values::new(), |all, it| all.set(it, column(it))),
        }
    }

    pub(super) fn hold(&self, mark: &Mark) -> Result<Step> {
        let mut transaction = self.unless_changed();
        set_mark(&mut transaction, Some(&serde_json::to_string(mark)?));
        set_flag(&mut transaction, Some("true"));
        Ok(transaction.into())
    }

    /// The switch ignores controllers during a hold, and flushes a bridge that gains its first
    /// primary one. A service controller sets off no flush, and nor does its change back.
    pub(super) fn release(&self, demoted: &[&Primary]) -> Result<Step> {
        let mut transaction = self.unless_changed();
        set_flag(&mut transaction, None);
        if demoted.is_empty() {
            set_mark(&mut transaction, None);
            return Ok(transaction.into());
        }
        let originals = Vec::from_iter(demoted.iter().map(|it| it.original.clone()));
        let controllers = originals.clone();
        let mark = serde_json::to_string(&Mark::Demoted { controllers })?;
        set_mark(&mut transaction, Some(&mark));
        for controller in demoted {
            set_type(&mut transaction, controller.row, Some("service"));
        }

        // Neutron's agent can die if it loses a connection that it has begun to use. So the way back
        // waits in the server, which mostly takes it before any connection is made.
        let is_ours = Condition::includes("external_ids", Datum::map([(HOLD_MARK, &*mark)]));
        let is_applied = Condition::greater("cur_cfg", self.next_cfg);
        let mut sequel = Transaction::from_iter([
            Operation::require_some(ROOT, [is_ours]),
            Operation::wait_while(ROOT, [is_applied], ["_uuid"], [], Some(SWITCH_PATIENCE)),
        ]);
        put_back(&mut sequel, &originals)?;
        let sequel = Some(sequel);
        Ok(Step {
            transaction,
            sequel,
        })
    }

    pub(super) fn promote(&self, controllers: &[Original]) -> Result<Step> {
        let mut transaction = self.unless_changed();
        put_back(&mut transaction, controllers)?;
        Ok(transaction.into())
    }

    pub(super) fn unmark(&self) -> Step {
        let mut transaction = self.unless_changed();
        set_mark(&mut transaction, None);
        transaction.into()
    }

    fn unless_changed(&self) -> Transaction {
        let (columns, rows) = (CHECKED, [self.as_read.clone()]);
        let check = Operation::wait_until(ROOT, [], columns, rows, Some(Duration::ZERO));
        Transaction::from_iter([check])
    }
}

/// A transaction, and perhaps another that waits until the switch has acted on that.
pub(super) struct Step {
    pub(super) transaction: Transaction,
    pub(super) sequel: Option<Transaction>,
}

impl From<Transaction> for Step {
    fn from(transaction: Transaction) -> Self {
        let sequel = None;
        Self {
            transaction,
            sequel,
        }
    }
}

fn set_flag(transaction: &mut Transaction, value: Option<&str>) {
    transaction.push(Operation::mutate(
        ROOT,
        [],
        replace("other_config", FLAG, value),
    ));
}

/// Each step changes the mark, and asks the switch to say when it has acted.
fn set_mark(transaction: &mut Transaction, mark: Option<&str>) {
    let mut changes = replace("external_ids", HOLD_MARK, mark);
    changes.push(Mutation::add("next_cfg", 1));
    transaction.push(Operation::mutate(ROOT, [], changes));
    transaction.push(Operation::comment("flow-sync hitless"));
}

fn put_back(transaction: &mut Transaction, controllers: &[Original]) -> Result<()> {
    set_mark(
        transaction,
        Some(&serde_json::to_string(&Mark::Reconnecting)?),
    );
    for Original { row, kind } in controllers {
        if let Ok(row) = row.parse() {
            set_type(transaction, row, kind.as_deref());
        }
    }
    Ok(())
}

fn set_type(transaction: &mut Transaction, row: Uuid, kind: Option<&str>) {
    let values = Values::new().set("type", Datum::set(kind));
    transaction.push(Operation::update(
        "Controller",
        [Condition::row(row)],
        values,
    ));
}

fn replace(column: &str, key: &str, value: Option<&str>) -> Vec<Mutation> {
    let insertion = value.map(|value| Mutation::insert(column, Datum::map([(key, value)])));
    let deletion = Mutation::delete(column, Datum::set([key]));
    [deletion].into_iter().chain(insertion).collect()
}

pub fn is_flag_set(root: &Row) -> bool {
    entry(root, "other_config", FLAG).is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

pub fn has_mark(root: &Row) -> bool {
    entry(root, "external_ids", HOLD_MARK).is_some()
}

/// Unless its type says otherwise, a controller is primary if the switch connects to it.
pub fn is_primary(controller: &Row) -> bool {
    let listens = text(controller, "target").is_some_and(|it| it.starts_with('p'));
    text(controller, "type").map_or(!listens, |kind| kind == "primary")
}

pub fn text<'a>(row: &'a Row, column: &str) -> Option<&'a str> {
    row.get(column)?.as_str()
}

fn entry<'a>(row: &'a Row, column: &str, key: &str) -> Option<&'a str> {
    row.get(column)?.get(key)?.as_str()
}
