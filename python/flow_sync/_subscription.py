"""Streams of events and of packets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _native
from ._errors import ClosedError
from ._waiting import block, suspend

T = TypeVar("T")


class Subscription(Generic[T]):
    """A bounded queue, for `for`, `async for` or `get`. Loops end when it is closed.

    It lasts through reconnects. If several threads or tasks read it, each item goes to one of them.
    """

    def __init__(
        self, programmer: _native.Programmer, queue: _native.Subscription, make: Callable[[Any], T]
    ) -> None:
        # The driver runs for as long as somebody refers to it.
        self._programmer = programmer
        self._queue = queue
        self._make = make

    @property
    def dropped(self) -> int:
        """How many packets have found the queue full. Missed events are not counted."""
        return self._queue.dropped()

    def get(self, timeout: float | None = None) -> T:
        """Returns the next item. Raises TimeoutError or ClosedError."""
        return self._make(block(self._queue.next(), timeout))

    async def get_async(self, timeout: float | None = None) -> T:
        """As `get`. Cancelling it loses nothing."""
        return self._make(await suspend(self._queue.next(), timeout))

    def close(self) -> None:
        """Unsubscribes, and discards what is unread."""
        self._queue.close()

    def __iter__(self) -> Subscription[T]:
        return self

    def __next__(self) -> T:
        try:
            return self.get()
        except ClosedError:
            raise StopIteration from None

    def __aiter__(self) -> Subscription[T]:
        return self

    async def __anext__(self) -> T:
        try:
            return await self.get_async()
        except ClosedError:
            raise StopAsyncIteration from None

    def __enter__(self) -> Subscription[T]:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Subscription[T]:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
