"""Keeps an Open vSwitch bridge's flows as an agent desires them, through restarts.

with flow_sync.Programmer("br-int", cookie=0x5EED) as bridge:
    bridge.replace("vm-1", "in_port=tap1,actions=drop")
    bridge.start()
    bridge.wait(timeout=5)
"""

from ._errors import (
    ClosedError,
    CollisionError,
    Error,
    FlowError,
    ParseError,
    RefusedError,
    RequestError,
)
from ._native import PacketIn
from ._overlay import Overlay
from ._programmer import Programmer, Revision, Transaction
from ._subscription import Subscription
from ._values import Event, Held, Report, Status

__all__ = [
    "ClosedError",
    "CollisionError",
    "Error",
    "Event",
    "FlowError",
    "Held",
    "Overlay",
    "PacketIn",
    "ParseError",
    "Programmer",
    "RefusedError",
    "Report",
    "RequestError",
    "Revision",
    "Status",
    "Subscription",
    "Transaction",
]
