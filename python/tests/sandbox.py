"""A private Open vSwitch on the dummy datapath, for the tests and the benchmark."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

BRIDGE = "br-int"
# No test should ever wait this long, however loaded the machine is.
PATIENCE = 60

_DAEMONS = {
    "ovsdb-server": ["--remote=punix:db.sock"],
    "ovs-vswitchd": ["--enable-dummy=system", "--disable-system", "--disable-system-route"],
}


def until(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


class Switch:
    """Both daemons, and one bridge in secure fail mode."""

    def __init__(self) -> None:
        # TMPDIR may leave no room for the path of a Unix socket.
        self._folder = tempfile.TemporaryDirectory(prefix="flow-sync.", dir="/tmp")
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self.dir = Path(self._folder.name)
        self.env = {name: it for name, it in os.environ.items() if not name.startswith("OVS_")}
        for name in "OVS_RUNDIR", "OVS_LOGDIR", "OVS_DBDIR", "OVS_SYSCONFDIR":
            self.env[name] = str(self.dir)
        self.env["OVS_SYSLOG_METHOD"] = "null"
        self.env["PATH"] += ":/usr/local/sbin:/usr/sbin:/sbin"

    def __enter__(self) -> "Switch":
        try:
            self.run("ovsdb-tool", "create")
            self.launch("ovsdb-server")
            self.vsctl("--no-wait init")
            self.launch()
            settings = "fail_mode=secure other_config:hwaddr=02:00:00:00:00:01"
            self.vsctl(f"add-br {BRIDGE} -- set bridge {BRIDGE} {settings}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in list(self._daemons):
            self.kill(daemon)
        self._folder.cleanup()

    def launch(self, daemon: str = "ovs-vswitchd") -> None:
        log = self.dir / f"{daemon}.log"
        with log.open("w") as stderr:
            command = [daemon, "--pidfile", "-vsyslog:off", "-vfile:off", *_DAEMONS[daemon]]
            process = subprocess.Popen(command, env=self.env, cwd=self.dir, stderr=stderr)
        self._daemons[daemon] = process
        # Each daemon logs its version once it is ready.
        until(lambda: process.poll() is not None or "(Open vSwitch)" in log.read_text())
        assert process.poll() is None, log.read_text()

    def kill(self, daemon: str = "ovs-vswitchd") -> None:
        process = self._daemons.pop(daemon)
        process.kill()
        process.wait()

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, f"{command}: {done.stderr}{done.stdout[:1000]}"
        return done.stdout

    def vsctl(self, arguments: str) -> str:
        return self.run("ovs-vsctl", *arguments.split())

    def ofctl(self, verb: str, *arguments: str) -> str:
        return self.run("ovs-ofctl", "-O", "OpenFlow13", verb, BRIDGE, *arguments)

    def add_port(self, name: str, number: int) -> None:
        settings = f"type=dummy ofport_request={number}"
        self.vsctl(f"add-port {BRIDGE} {name} -- set interface {name} {settings}")

    def receive(self, port: str, packet: bytes) -> None:
        self.run("ovs-appctl", "netdev-dummy/receive", port, packet.hex())

    def flows(self) -> list[str]:
        """The bridge's flows as ovs-ofctl prints them, sorted."""
        dump = self.ofctl("dump-flows", "--no-stats", "--names")
        return sorted(line.strip() for line in dump.splitlines())
