"""Sends UDP through the bridge each millisecond, and counts what does not arrive."""

import ctypes
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe, Process
from multiprocessing.connection import Connection

INTERVAL = 0.001
NETWORK = "198.51.100"
# Each namespace has the address and the bridge port with this number.
HOSTS = {"a": 1, "b": 2, "firewalled": 3, "new": 4, "remote": 5}
ESTABLISHED = {
    "local": ("a", "b"),
    "conntrack": ("firewalled", "b"),
    "vxlan": ("a", "remote"),
}


@dataclass
class Result:
    sent: int
    lost: dict[str, int]
    # When the old ovs-vswitchd ended, and when a flow that began then was served, since the boot.
    death: float
    served: float | None


def open_socket(host: str, port: int) -> socket.socket:
    with open(f"/run/netns/{host}") as namespace:
        if ctypes.CDLL(None).setns(namespace.fileno(), 0) != 0:
            raise OSError(f"cannot enter the namespace {host}")
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind((f"{NETWORK}.{HOSTS[host]}", port))
    udp.setblocking(False)
    return udp


class Stream:
    """One direction. Packets from before `start_counting` are not counted."""

    def __init__(self, source: socket.socket, sink: socket.socket) -> None:
        self.source = source
        self.sink = sink
        self.address = sink.getsockname()
        self.payload = b"warm"
        self.sent = 0
        self.received = 0

    def start_counting(self) -> None:
        self.payload = b"test"
        self.sent = self.received = 0

    def send(self) -> None:
        self.sent += 1
        with suppress(BlockingIOError):
            self.source.sendto(self.payload, self.address)

    def receive(self) -> None:
        with suppress(BlockingIOError):
            while True:
                self.received += self.sink.recv(16) == self.payload


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def send(switch_pid: int, port: int, control: Connection) -> None:
    # The guest has one processor, and a busy switch must not slow the traffic down.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    pairs = {}
    for offset, (name, hosts) in enumerate(ESTABLISHED.items(), start=1):
        one, other = (open_socket(host, port + offset) for host in hosts)
        pairs[name] = [Stream(one, other), Stream(other, one)]
    streams = [stream for pair in pairs.values() for stream in pair]
    new = Stream(open_socket("new", port), open_socket("b", port))
    due = time.monotonic()

    def tick() -> None:
        nonlocal due
        due += INTERVAL
        time.sleep(max(0, due - time.monotonic()))
        for stream in streams:
            stream.send()
            stream.receive()

    while min(stream.received for stream in streams) < 500:
        tick()
    for stream in streams:
        stream.start_counting()
    control.send(None)
    death = served = None
    while streams[0].sent % 100 or not control.poll():
        tick()
        if death is None and not is_alive(switch_pid):
            death = time.monotonic()
        if death is not None and served is None:
            new.send()
            new.receive()
            served = time.monotonic() if new.received else None
    time.sleep(0.2)
    for stream in streams:
        stream.receive()
    lost = {name: sum(it.sent - it.received for it in pair) for name, pair in pairs.items()}
    control.send(Result(2 * streams[0].sent, lost, death or 0, served))


class Traffic:
    """It flows from when this is made until `finish`. Each run needs a `port` of its own."""

    def __init__(self, switch_pid: int, port: int) -> None:
        self.control, other_end = Pipe()
        self.sender = Process(target=send, args=(switch_pid, port, other_end), daemon=True)
        self.sender.start()
        other_end.close()
        if not self.control.poll(60):
            raise TimeoutError("no traffic flows before the restart")
        self.control.recv()

    def finish(self) -> Result:
        self.control.send(None)
        result: Result = self.control.recv()
        self.sender.join()
        return result
