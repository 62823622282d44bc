"""The handle on a bridge, and its transactions."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import Any

from . import _native
from ._arguments import integer
from ._errors import ClosedError
from ._native import Call, PacketIn
from ._subscription import Subscription
from ._values import Event, Report, Status, event_from, report_from, status_from
from ._waiting import block, suspend

_Path = str | os.PathLike[str]

# How long a wait that has timed out may take to find out why.
_DIAGNOSIS_SECONDS = 0.25
_HOLDS_SHOWN = 10
_OVERLAY_PREFIX = "overlay"


class Programmer:
    """Keeps one bridge as desired, from a thread of its own. Any thread or task may use it.

    `bridge` is a name, or a connection string such as "tcp:192.0.2.1:6653".

    Args:
        cookie: Flows with it that are not desired are deleted, and desired flows get it.
        cookie_mask: The bits of a cookie that decide whether a flow is ours.
        exclusive: Own every flow, group and meter of the bridge.
        allow_empty: Let an empty desired state delete what is owned.
        run_dir: Where the sockets are. The default is $OVS_RUNDIR, or /var/run/openvswitch.
        state_dir: Where to remember what is installed, for the next process to clean up.
        database: The switch's database. The default is db.sock beside the bridge's socket.
        private_key, certificate, ca_cert: PEM files for "ssl:" connections.
        controller_id: Receive the packets of `controller(id=...)` with this id.
        read_ahead: Overlap the switch's work with the calls before `start`, if those are brief.
    """

    def __init__(
        self,
        bridge: str,
        *,
        cookie: int | None = None,
        cookie_mask: int | None = None,
        exclusive: bool = False,
        allow_empty: bool = False,
        run_dir: _Path | None = None,
        state_dir: _Path | None = None,
        database: str | None = None,
        private_key: _Path | None = None,
        certificate: _Path | None = None,
        ca_cert: _Path | None = None,
        controller_id: int = 0,
        read_ahead: bool = False,
    ) -> None:
        keys = [os.fspath(it) for it in (private_key, certificate, ca_cert) if it is not None]
        if len(keys) not in (0, 3):
            raise ValueError("private_key, certificate and ca_cert must be given together")
        self._native = _native.Programmer(
            bridge=bridge,
            cookies=_cookies(cookie, cookie_mask),
            exclusive=exclusive,
            allow_empty=allow_empty,
            run_dir=None if run_dir is None else os.fspath(run_dir),
            state_dir=None if state_dir is None else os.fspath(state_dir),
            database=database,
            keys=keys or None,
            controller_id=integer("controller_id", controller_id, bits=16),
            read_ahead=read_ahead,
        )
        # The overlay whose scopes are still as it left them. It sends only what has changed.
        self._overlay: _native.Overlay | None = None

    def transaction(self, *, all_or_nothing: bool = False) -> Transaction:
        """Begins changes that reach the switch together, in one bundle.

        If the switch refuses one scope's change, the others go ahead unless `all_or_nothing`.
        """
        self._native.check_open()
        return Transaction(self, all_or_nothing)

    def replace(self, scope: str, flows: str | Iterable[str]) -> Revision:
        """Submits a transaction with one `Transaction.replace`. It does not wait for the switch."""
        transaction = self.transaction()
        transaction.replace(scope, flows)
        return transaction.submit()

    def remove(self, scope: str) -> Revision:
        """Submits a transaction that empties one scope."""
        return self.replace(scope, "")

    def start(self) -> None:
        """Says that the desired state is complete. Nothing is written before this."""
        self._native.start()

    def wait(self, timeout: float | None = None) -> None:
        """Waits until all that has been submitted is on the switch, and nothing is held.

        Raises the oldest rejection that no wait has raised yet, or a TimeoutError that says what
        is in the way. A timeout takes nothing back.
        """
        _wait(self._native, self._native.installed(), timeout)

    async def wait_async(self, timeout: float | None = None) -> None:
        """As `wait`."""
        await _wait_async(self._native, self._native.installed(), timeout)

    def status(self) -> Status:
        """Compares the bridge with the desired state. It takes a second at most."""
        return status_from(block(self._native.status()))

    async def status_async(self) -> Status:
        """As `status`."""
        return status_from(await suspend(self._native.status()))

    def events(self) -> Subscription[Event]:
        """Subscribes to what the driver does from now on, and to its warnings."""
        return Subscription(self._native, self._native.events(), event_from)

    def packet_ins(self) -> Subscription[PacketIn]:
        """Subscribes to the packets that flows send to the controller."""
        return Subscription(self._native, self._native.packet_ins(), lambda packet: packet)

    def packet_out(self, packet: bytes, actions: str, *, in_port: int | str | None = None) -> None:
        """Applies actions to an Ethernet frame, and waits until the switch has done so."""
        block(self._packet_out(packet, actions, in_port))

    async def packet_out_async(
        self, packet: bytes, actions: str, *, in_port: int | str | None = None
    ) -> None:
        """As `packet_out`."""
        await suspend(self._packet_out(packet, actions, in_port))

    def resume_packet(self, packet: PacketIn) -> None:
        """Lets a packet go on from the `controller(pause)` that sent it."""
        block(self._native.resume_packet(packet))

    async def resume_packet_async(self, packet: PacketIn) -> None:
        """As `resume_packet`."""
        await suspend(self._native.resume_packet(packet))

    def close(self) -> None:
        """Stops the driver, and leaves the switch as it is. It does not wait for transactions."""
        block(self._native.stop())
        self._native.join()

    async def close_async(self) -> None:
        """As `close`."""
        await suspend(self._native.stop())
        self._native.join()

    def __enter__(self) -> Programmer:
        self._native.check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Programmer:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()

    def _packet_out(self, packet: bytes, actions: str, in_port: int | str | None) -> Call:
        if in_port is not None and not isinstance(in_port, str):
            in_port = integer("in_port", in_port, bits=32)
        return self._native.packet_out(bytes(memoryview(packet)), actions, in_port)


class Transaction:
    """Changes to scopes. A `with` block submits them at its end, unless it raises."""

    def __init__(self, bridge: Programmer, all_or_nothing: bool) -> None:
        self._bridge = bridge
        self._programmer = bridge._native
        self._touches_overlay = False
        self._all_or_nothing = all_or_nothing
        self._changes: _native.Transaction | None = _native.Transaction()

    def replace(self, scope: str, flows: str | Iterable[str]) -> None:
        """Makes a flow file's text, or its lines, all that the scope holds. Raises ParseError."""
        if not isinstance(flows, str):
            if isinstance(flows, bytes | bytearray) or not isinstance(flows, Iterable):
                raise TypeError(f"flows must be text or lines of text, not {type(flows).__name__}")
            # The lines of a file have their ends already.
            flows = "\n".join([str.removesuffix(line, "\n") for line in flows])
        self._open().replace(self._programmer, scope, flows)
        self._touches_overlay |= scope.startswith(_OVERLAY_PREFIX)

    def remove(self, scope: str) -> None:
        """Empties the scope."""
        self.replace(scope, "")

    def remove_prefix(self, prefix: str) -> None:
        """Empties every scope whose name starts with this, but for those replaced afterwards."""
        self._open().remove_prefix(prefix)
        self._touches_overlay |= _OVERLAY_PREFIX.startswith(prefix[: len(_OVERLAY_PREFIX)])

    def submit(self) -> Revision:
        """Hands the changes to the driver, whether or not the switch is there."""
        changes, self._changes = self._open(), None
        revision = changes.submit(self._programmer, self._all_or_nothing)
        if self._touches_overlay:
            self._bridge._overlay = None
        return Revision(self._programmer, revision)

    def __enter__(self) -> Transaction:
        self._open()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self._changes is not None:
            self.submit()
        self._changes = None

    def _open(self) -> _native.Transaction:
        if self._changes is None:
            raise ClosedError("this transaction has ended; begin another")
        return self._changes


class Revision:
    """A submitted transaction. Dropping it does not cancel the transaction."""

    def __init__(self, programmer: _native.Programmer, revision: _native.Revision) -> None:
        self._programmer = programmer
        self._revision = revision

    def wait(self, timeout: float | None = None) -> Report:
        """Waits until it is on the switch, and nothing of its scopes is held.

        Raises its rejection, which `Programmer.wait` then does not, or TimeoutError.
        """
        return report_from(_wait(self._programmer, self._revision.installed(), timeout))

    async def wait_async(self, timeout: float | None = None) -> Report:
        """As `wait`."""
        return report_from(await _wait_async(self._programmer, self._revision.installed(), timeout))


def _cookies(cookie: int | None, mask: int | None) -> str | None:
    if cookie is None:
        if mask is not None:
            raise ValueError("cookie_mask needs a cookie")
        return None
    value = integer("cookie", cookie, bits=64)
    return str(value) if mask is None else f"{value}/{integer('cookie_mask', mask, bits=64)}"


def _wait(programmer: _native.Programmer, call: Call, timeout: float | None) -> Any:
    with contextlib.suppress(TimeoutError):
        return block(call, timeout)
    status = None
    if programmer.is_started():
        with contextlib.suppress(TimeoutError):
            status = status_from(block(programmer.status(), _DIAGNOSIS_SECONDS))
    raise _timed_out(programmer, status)


async def _wait_async(programmer: _native.Programmer, call: Call, timeout: float | None) -> Any:
    with contextlib.suppress(TimeoutError):
        return await suspend(call, timeout)
    status = None
    if programmer.is_started():
        with contextlib.suppress(TimeoutError):
            status = status_from(await suspend(programmer.status(), _DIAGNOSIS_SECONDS))
    raise _timed_out(programmer, status)


def _timed_out(programmer: _native.Programmer, status: Status | None) -> TimeoutError:
    if not programmer.is_started():
        why = "start() has not been called"
    elif status is not None and status.state == "disconnected":
        why = f"the switch is not connected: {status.connection_error or 'it has not answered yet'}"
    elif status is not None and status.holds:
        why = f"{status.held} held: " + "; ".join(map(str, status.holds[:_HOLDS_SHOWN]))
    else:
        why = "the switch has not confirmed the changes yet"
    return TimeoutError(f"not installed in time: {why}")
