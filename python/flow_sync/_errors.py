"""The exceptions. The native module raises them with their details in `args`, so they pickle."""

from typing import cast

from ._values import Held, holds_from


class Error(Exception):
    """The base of this package's exceptions."""

    __module__ = "flow_sync"

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class ClosedError(Error):
    """The programmer, the subscription or the transaction can no longer be used."""

    __module__ = "flow_sync"


class RequestError(Error):
    """A packet was not sent: the switch is away or refuses it, or a port's name is unknown."""

    __module__ = "flow_sync"


class FlowError(Error, ValueError):
    """Something is wrong with a flow, a group or a meter, at a known place."""

    __module__ = "flow_sync"

    @property
    def scope(self) -> str:
        """The scope that has it."""
        return cast(str, self.args[1][0])

    @property
    def line(self) -> int | None:
        """Its line in the scope's text, from 1. What an overlay made has none."""
        return cast(int | None, self.args[1][1])


class ParseError(FlowError):
    """The text is not valid."""

    __module__ = "flow_sync"

    @property
    def column(self) -> int:
        """Where the fault begins, in characters from 1."""
        return cast(int, self.args[2])

    @property
    def help(self) -> str | None:
        """The fix, or the nearest valid name."""
        return cast(str | None, self.args[3])


class CollisionError(FlowError):
    """Two different things want one place on the switch."""

    __module__ = "flow_sync"

    @property
    def other_scope(self) -> str:
        """The scope of the other one."""
        return cast(str, self.args[2][0])

    @property
    def other_line(self) -> int | None:
        """The line of the other one."""
        return cast(int | None, self.args[2][1])


class RefusedError(FlowError):
    """The switch refused a change. `scope` and `line` are those of the first refusal."""

    __module__ = "flow_sync"

    @property
    def refusals(self) -> tuple[Held, ...]:
        """All that was refused, and why."""
        return holds_from(self.args[2])
