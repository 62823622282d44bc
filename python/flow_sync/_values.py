"""What a programmer reports, and how each is made from the native module's tuple."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._errors import Error


@dataclass(frozen=True, slots=True)
class Held:
    """Something desired that is not on the switch, or only in part.

    `kind` is "absent_port", "output_left_out", "conflict", "dependency", "refused" or
    "absent_table". `text` is the thing itself, in ovs-ofctl's syntax.
    """

    scope: str
    line: int | None
    kind: str
    text: str
    reason: str

    def __str__(self) -> str:
        place = self.scope if self.line is None else f"{self.scope}:{self.line}"
        return f"{place}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Report:
    """The outcome of one sync, which may serve several transactions.

    `cause` is "start", "reconnect", "revision", "drift", "port_change" or "audit", and `duration`
    is in seconds. The counts cover flows, groups and meters. `holds` lists at most 100.
    """

    cause: str
    duration: float
    added: int
    modified: int
    deleted: int
    unchanged: int
    held: int
    holds: tuple[Held, ...]


@dataclass(frozen=True, slots=True)
class Status:
    """How a bridge stands.

    `state` is "in_sync", which alone is health, or "differs", "busy", "incomplete" or
    "disconnected". Each desired flow, group and meter is in place, missing or held. `extra` counts
    those that are ours and not desired, and `problems` says what is wrong beside the flows.
    """

    state: str
    connection_error: str | None
    desired: int
    in_place: int
    missing: int
    held: int
    extra: int
    holds: tuple[Held, ...]
    problems: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Event:
    """Something that the driver did or saw.

    `kind` is "connected", "disconnected", "warning", "synced" with a `report`, or "rejected" with
    an `error`. `message` is for a log.
    """

    kind: str
    message: str
    report: Report | None
    error: Error | None


def holds_from(rows: Any) -> tuple[Held, ...]:
    return tuple(Held(scope, line, *rest) for (scope, line), *rest in rows)


def report_from(row: Any) -> Report:
    cause, duration, (added, modified, deleted, unchanged, held), holds = row
    return Report(cause, duration, added, modified, deleted, unchanged, held, holds_from(holds))


def status_from(row: Any) -> Status:
    state, error, (desired, in_place, missing, held, extra), holds, problems = row
    return Status(
        state, error, desired, in_place, missing, held, extra, holds_from(holds), tuple(problems)
    )


def event_from(row: Any) -> Event:
    kind, message, report, error = row
    return Event(kind, message, None if report is None else report_from(report), error)
