//! The library's values as tuples for `_values.py`, and its errors as the classes of `_errors.py`.

use std::fmt::Display;

use flow_programmer::ofproto;
use flow_programmer::{Connectivity, Event, Held, HoldKind, Place, Report, State, Status};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pyo3::import_exception!(flow_sync._errors, Error);
pyo3::import_exception!(flow_sync._errors, ClosedError);
pyo3::import_exception!(flow_sync._errors, CollisionError);
pyo3::import_exception!(flow_sync._errors, FlowError);
pyo3::import_exception!(flow_sync._errors, ParseError);
pyo3::import_exception!(flow_sync._errors, RefusedError);
pyo3::import_exception!(flow_sync._errors, RequestError);

type PlaceRow = (String, Option<u32>);
type HeldRow = (PlaceRow, &'static str, String, String);
type ReportRow = (&'static str, f64, [usize; 5], Vec<HeldRow>);
type StatusRow = (
    &'static str,
    Option<String>,
    [usize; 5],
    Vec<HeldRow>,
    Vec<String>,
);
pub type EventRow = (&'static str, String, Option<ReportRow>, Option<PyErr>);

pub fn closed() -> PyErr {
    ClosedError::new_err("this programmer is closed")
}

pub fn invalid(what: &str, error: impl Display) -> PyErr {
    PyValueError::new_err(format!("{what}: {error}"))
}

pub fn error(error: flow_programmer::Error) -> PyErr {
    use flow_programmer::Error as Failure;
    let message = error.to_string();
    match &error {
        Failure::Collision { first, second, .. } => {
            CollisionError::new_err((message, place(second), place(first)))
        }
        Failure::ForeignCookie { place: at, .. } => FlowError::new_err((message, place(at))),
        Failure::Refused(refused) if !refused.is_empty() => {
            RefusedError::new_err((message, place(refused[0].place()), holds(refused)))
        }
        Failure::InvalidBridge(_) | Failure::MissingKeys(_) | Failure::InvalidFlow(_) => {
            PyValueError::new_err(message)
        }
        Failure::Empty { .. } => Error::new_err(format!("{message}; pass allow_empty=True")),
        Failure::Stopped => closed(),
        _ => Error::new_err(message),
    }
}

pub fn request_error(error: flow_programmer::RequestError) -> PyErr {
    use flow_programmer::RequestError as Failure;
    match error {
        Failure::InvalidActions(_) | Failure::TooShort | Failure::TooLarge | Failure::NotPaused => {
            PyValueError::new_err(error.to_string())
        }
        Failure::Stopped => closed(),
        _ => RequestError::new_err(error.to_string()),
    }
}

pub fn parse_error(scope: &str, error: &ofproto::ParseError) -> PyErr {
    ParseError::new_err((
        format!("{scope}: {error}"),
        (scope.to_owned(), error.line()),
        error.column(),
        error.help().map(str::to_owned),
    ))
}

pub fn report(report: &Report) -> ReportRow {
    let counts = [
        report.added(),
        report.modified(),
        report.deleted(),
        report.unchanged(),
        report.held(),
    ];
    let seconds = report.duration().as_secs_f64();
    (
        report.cause().as_str(),
        seconds,
        counts,
        holds(report.holds()),
    )
}

pub fn status(status: &Status) -> StatusRow {
    let state = match status.state() {
        State::Disconnected => "disconnected",
        State::Incomplete => "incomplete",
        State::Busy => "busy",
        State::InSync => "in_sync",
        _ => "differs",
    };
    let connection_error = match status.switch() {
        Connectivity::Down(reason) => Some(reason.clone()),
        _ => None,
    };
    let counts = [
        status.desired(),
        status.in_place(),
        status.missing(),
        status.held(),
        status.extra(),
    ];
    let problems = status.problems().iter().map(ToString::to_string).collect();
    (
        state,
        connection_error,
        counts,
        holds(status.holds()),
        problems,
    )
}

/// `None` for the events of features that the package does not have.
pub fn event(event: Event) -> Option<EventRow> {
    Some(match event {
        Event::Connected => ("connected", "connected to the switch".into(), None, None),
        Event::Disconnected(reason) => ("disconnected", reason, None, None),
        Event::Synced(it) => ("synced", it.to_string(), Some(report(&it)), None),
        Event::Rejected(it) => ("rejected", it.to_string(), None, Some(error(it))),
        Event::Warning(it) => ("warning", it.to_string(), None, None),
        _ => return None,
    })
}

fn place(place: &Place) -> PlaceRow {
    (place.scope().to_owned(), place.line())
}

fn holds(holds: &[Held]) -> Vec<HeldRow> {
    let row = |held: &Held| {
        let kind = match held.kind() {
            HoldKind::AbsentPort => "absent_port",
            HoldKind::OutputLeftOut => "output_left_out",
            HoldKind::Conflict => "conflict",
            HoldKind::Dependency => "dependency",
            HoldKind::Refused => "refused",
            HoldKind::AbsentTable => "absent_table",
            _ => "other",
        };
        let (text, reason) = (held.text().to_owned(), held.reason().to_owned());
        (place(held.place()), kind, text, reason)
    };
    holds.iter().map(row).collect()
}
