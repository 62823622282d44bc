//! Whether each packet did as expected, as text and as JSON.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ofproto::PortNo;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::file::Case;
use super::pass::Pass;
use super::path::{self, Step};
use super::pipeline::Pipeline;
use super::stand_ins::StandIns;
use crate::output::{self, counted, one_line};

/// A loop makes thousands of steps.
const MAX_PRINTED_STEPS: usize = 200;

pub struct Verdict<'a> {
    case: &'a Case<'a>,
    expected: BTreeSet<PortNo>,
    actual: BTreeSet<PortNo>,
    path: Vec<Step<'a>>,
    met_ct: bool,
}

impl<'a> Verdict<'a> {
    pub fn new(
        case: &'a Case<'a>,
        passes: &[Pass],
        pipeline: &'a Pipeline<'a>,
        stand_ins: &StandIns,
    ) -> Self {
        let mut actual: BTreeSet<PortNo> =
            passes.iter().flat_map(|it| &it.outputs).copied().collect();
        // A flood reaches the ports that are mentioned, and so too with the bridge's own. But a packet
        // that leaves by it alone must not pass for dropped.
        if !stand_ins.is_mentioned(PortNo::LOCAL) && actual.len() > 1 {
            actual.remove(&PortNo::LOCAL);
        }
        actual.extend(passes.iter().flat_map(|it| &it.named_outputs));
        let expected = case.expected.iter().filter_map(|it| stand_ins.number(it));
        Self {
            case,
            expected: expected.collect(),
            actual,
            path: path::steps(passes, pipeline, stand_ins),
            met_ct: passes.iter().any(|it| it.ct_state.is_some()),
        }
    }

    pub fn passed(&self) -> bool {
        self.expected == self.actual
    }

    /// What in the packet's own line may have made it fail.
    fn hints(&self, stand_ins: &StandIns) -> Vec<String> {
        if self.passed() {
            return Vec::new();
        }
        let packet = &self.case.packet;
        let in_port = packet.in_port.as_ref().and_then(|it| stand_ins.number(it));
        let mut suspects = &self.expected - &self.actual;
        // Many pipelines take packets from ports that they never mention.
        suspects
            .extend(in_port.filter(|&it| self.actual.is_empty() || stand_ins.looks_mistyped(it)));
        let mut hints: Vec<String> = (suspects.into_iter())
            .filter_map(|it| stand_ins.hint(it))
            .collect();
        if !self.met_ct && (packet.ct_state.is_some() || !packet.ct_next.is_empty()) {
            hints.push("the state is what ct(table=) returns, and this packet met none".to_owned());
        }
        hints
    }

    fn write_failure(
        &self,
        out: &mut dyn Write,
        file: &str,
        stand_ins: &StandIns,
    ) -> io::Result<()> {
        let list = |ports: &BTreeSet<PortNo>| match ports.is_empty() {
            true => "drop".to_owned(),
            false => {
                one_line(&Vec::from_iter(ports.iter().map(|&it| stand_ins.spelling(it))).join(", "))
            }
        };
        let (red, line) = (AnsiColor::Red.on_default().bold(), self.case.line);
        let packet = one_line(&self.case.packet.text.replace('\t', " "));
        writeln!(out, "{file}:{line}: {red}failed{red:#}: {packet}")?;
        writeln!(out, "    expected: {}", list(&self.expected))?;
        writeln!(out, "    actual:   {}", list(&self.actual))?;
        for Step { table, flow, notes } in self.path.iter().take(MAX_PRINTED_STEPS) {
            let found = flow.map(|flow| one_line(&format!("{flow}: {}", flow.item)));
            let found = found.as_deref().unwrap_or("no flow matched");
            writeln!(out, "    table {table}: {found}")?;
            for note in notes {
                writeln!(out, "        {}", one_line(note))?;
            }
        }
        if self.path.len() > MAX_PRINTED_STEPS {
            let rest = counted(self.path.len() - MAX_PRINTED_STEPS, "more step");
            writeln!(out, "    and {rest} (--json lists all)")?;
        }
        for hint in self.hints(stand_ins) {
            writeln!(out, "    hint: {}", one_line(&hint))?;
        }
        writeln!(out)
    }

    fn to_json(&self, file: &str, stand_ins: &StandIns) -> Value {
        let names =
            |ports: &BTreeSet<PortNo>| Vec::from_iter(ports.iter().map(|&it| stand_ins.name(it)));
        let step = |Step { table, flow, notes }: &Step<'_>| {
            json!({
                "table": table,
                "file": flow.map(|it| it.file),
                "line": flow.and_then(|it| it.line),
                "flow": flow.map(|it| it.item.to_string()),
                "notes": notes,
            })
        };
        json!({
            "file": file,
            "line": self.case.line,
            "packet": self.case.packet.text,
            "expected": names(&self.expected),
            "actual": names(&self.actual),
            "passed": self.passed(),
            "path": Vec::from_iter(self.path.iter().map(step)),
            "hints": self.hints(stand_ins),
        })
    }
}

/// How many passed, and how many failed.
fn counts(verdicts: &[Verdict<'_>]) -> (usize, usize) {
    let passed = verdicts.iter().filter(|it| it.passed()).count();
    (passed, verdicts.len() - passed)
}

pub fn print(file: &str, verdicts: &[Verdict<'_>], stand_ins: &StandIns) -> io::Result<()> {
    output::print(|out| {
        for verdict in verdicts.iter().filter(|it| !it.passed()) {
            verdict.write_failure(out, file, stand_ins)?;
        }
        let (bold, (passed, failed)) = (Style::new().bold(), counts(verdicts));
        writeln!(out, "{bold}{passed} passed, {failed} failed{bold:#}")
    })
}

pub fn print_json(
    file: &str,
    verdicts: &[Verdict<'_>],
    stand_ins: &StandIns,
    warnings: &[String],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        passed: usize,
        failed: usize,
        packets: Packets<'a>,
        warnings: &'a [String],
    }
    /// Turns one verdict at a time into JSON, as the paths of them all can take gigabytes.
    struct Packets<'a>(&'a str, &'a [Verdict<'a>], &'a StandIns);
    impl Serialize for Packets<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let Self(file, verdicts, stand_ins) = self;
            serializer.collect_seq(verdicts.iter().map(|it| it.to_json(file, stand_ins)))
        }
    }

    let (passed, failed) = counts(verdicts);
    output::print_json(&Report {
        passed,
        failed,
        packets: Packets(file, verdicts, stand_ins),
        warnings,
    })
}
