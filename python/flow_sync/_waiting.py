"""Waits for native calls, in a thread or in an event loop.

The driver's thread never takes the GIL. It rings a bell, which is a socket, and the waiter polls
its call again. Waiting is thus like any wait for a socket: it releases the GIL, a signal interrupts
it, and a task can be cancelled.
"""

import asyncio
import itertools
import selectors
import time
import weakref
from typing import Any

from ._native import Bell, Call

# Selectors refuse a timeout that does not fit their integers.
_LONGEST_SLEEP = 3600.0
_FOR_EVER = 1e18


def block(call: Call, timeout: float | None = None) -> Any:
    """Returns the call's result, or cancels it and raises TimeoutError."""
    try:
        deadline = _deadline(timeout)
        if done := call.poll():
            return done[0]
        bell = Bell()
        with selectors.DefaultSelector() as selector:
            selector.register(bell, selectors.EVENT_READ)
            while not (done := call.poll(bell)):
                selector.select(_time_left(deadline))
                bell.take()
        return done[0]
    finally:
        call.cancel()


async def suspend(call: Call, timeout: float | None = None) -> Any:
    """As `block`, for a task."""
    try:
        deadline = _deadline(timeout)
        if done := call.poll():
            return done[0]
        loop = asyncio.get_running_loop()
        sleepers = _sleepers.get(loop) or _sleepers.setdefault(loop, _Sleepers(loop))
        token = next(_tokens)
        while not (done := call.poll(sleepers.bell, token)):
            await sleepers.sleep(token, _time_left(deadline))
        return done[0]
    finally:
        call.cancel()


def _deadline(timeout: float | None) -> float:
    if timeout is None:
        return _FOR_EVER
    if not isinstance(timeout, int | float):
        raise TypeError(f"timeout must be a number or None, not {type(timeout).__name__}")
    if not timeout >= 0:
        raise ValueError("timeout must be zero or more seconds")
    return time.monotonic() + min(timeout, _FOR_EVER)


def _time_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError("timed out")
    return min(left, _LONGEST_SLEEP)


class _Sleepers:
    """The tasks of one loop that wait for calls. They share a bell, however many they are."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.bell = Bell()
        self._loop = loop
        self._futures: dict[int, asyncio.Future[None]] = {}

    async def sleep(self, token: int, seconds: float) -> None:
        if not self._futures:
            self._loop.add_reader(self.bell.fileno(), self._ring)
        future = self._futures[token] = self._loop.create_future()
        timer = self._loop.call_later(seconds, self._wake, token)
        try:
            await future
        finally:
            timer.cancel()
            del self._futures[token]
            if not self._futures:
                self._loop.remove_reader(self.bell.fileno())

    def _ring(self) -> None:
        for token in self.bell.take():
            self._wake(token)

    def _wake(self, token: int) -> None:
        future = self._futures.get(token)
        if future is not None and not future.done():
            future.set_result(None)


_tokens = itertools.count()
_sleepers: weakref.WeakValueDictionary[asyncio.AbstractEventLoop, _Sleepers] = (
    weakref.WeakValueDictionary()
)
