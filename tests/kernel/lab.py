"""A host with the packaged units, a bridge on the kernel datapath, and a namespace on each port."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from traffic import HOSTS, NETWORK

DROP_INS = Path("/etc/systemd/system/ovs-vswitchd.service.d")
PIPELINE = [
    "priority=0,actions=drop",
    f"priority=5,ip,nw_dst={NETWORK}.3,actions=ct(table=1,zone=7)",
    f"priority=5,ip,nw_src={NETWORK}.3,actions=ct(commit,zone=7),goto_table:2",
    "priority=1,actions=goto_table:2",
    "table=1,ct_state=+trk+est,actions=goto_table:2",
    *(f"table=2,dl_dst=02:00:00:00:00:0{it},actions=output:{it}" for it in HOSTS.values()),
]


def run(command: str, check: bool = True, stdin: str = "") -> str:
    done = subprocess.run(
        command, shell=True, check=False, input=stdin, text=True, capture_output=True
    )
    if check and done.returncode != 0:
        raise RuntimeError(f"{command}: {done.stdout}{done.stderr}")
    return done.stdout.strip()


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.25)


def switch_pid() -> int:
    try:
        return int(Path("/run/openvswitch/ovs-vswitchd.pid").read_text())
    except (FileNotFoundError, ValueError):
        return 0


def switch_start() -> float:
    """In seconds since the boot."""
    fields = Path(f"/proc/{switch_pid()}/stat").read_text().rpartition(")")[2].split()
    return int(fields[19]) / os.sysconf("SC_CLK_TCK")


def build(package: str) -> None:
    run(f"dpkg --install {package}")
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    Path("/proc/sys/net/core/devconf_inherit_init_net").write_text("1")
    # In the first 10 s after a boot, Open vSwitch 3.1.0 finds no processors and forwards nothing.
    wait_until("the boot to age", lambda: time.clock_gettime(time.CLOCK_BOOTTIME) > 11)
    # An upgrade starts the switch again only if it is enabled.
    run("systemctl enable --now openvswitch-switch")
    run("ovs-vsctl add-br br0 -- set-fail-mode br0 secure")
    for host, number in HOSTS.items():
        mac = f"02:00:00:00:00:0{number}"
        run(f"ip netns add {host}")
        kind = ""
        if host == "remote":
            add_far_end_of_tunnel(host, mac)
            kind = "type=vxlan options:remote_ip=192.0.2.2 options:key=100"
        else:
            run(f"ip link add name {host} up type veth peer name eth0 address {mac} netns {host}")
        neighbours = (
            f"neigh add {NETWORK}.{it} lladdr 02:00:00:00:00:0{it} dev eth0"
            for it in HOSTS.values()
        )
        lines = [
            f"addr add {NETWORK}.{number}/24 dev eth0",
            "link set eth0 up",
            *neighbours,
        ]
        run(f"ip -n {host} -batch -", stdin="\n".join(lines))
        run(f"ovs-vsctl add-port br0 {host} -- set interface {host} ofport_request={number} {kind}")


def add_far_end_of_tunnel(host: str, mac: str) -> None:
    run(f"ip link add under up type veth peer name under netns {host}")
    run("ip addr add 192.0.2.1/24 dev under")
    run(f"ip -n {host} addr add 192.0.2.2/24 dev under && ip -n {host} link set under up")
    run(f"ip -n {host} link add eth0 address {mac} type vxlan id 100 remote 192.0.2.1 dstport 4789")


def load_flows(count: int) -> None:
    if run("ovs-ofctl dump-aggregate br0").endswith(f"flow_count={count}"):
        return
    padding = (
        f"table=2,dl_dst=fa:16:3e:{number.to_bytes(3).hex(':')},actions=output:5"
        for number in range(count - len(PIPELINE))
    )
    run("flow-sync apply br0 -", stdin="\n".join([*PIPELINE, *padding]))


def configure(protection: str, has_controller: bool, flows: int) -> None:
    run(f"systemctl stop flow-sync && rm -rf /var/lib/flow-sync {DROP_INS}")
    if has_controller:
        run("ovs-vsctl set-controller br0 tcp:127.0.0.1:6633")
        run("ovs-vsctl set controller br0 connection_mode=out-of-band")
    else:
        run("ovs-vsctl del-controller br0")
    options = "--demote-controllers" if has_controller else ""
    Path("/etc/flow-sync/hitless.env").write_text(f"HITLESS_OPTIONS={options}\n")
    load_flows(flows)
    if protection == "hitless":
        run("cp -rs /usr/share/flow-sync/ovs-vswitchd.service.d /etc/systemd/system/")
    run("systemctl daemon-reload" if protection == "none" else "systemctl enable --now flow-sync")


def wait_for_new_switch(old_pid: int) -> None:
    wait_until("a new ovs-vswitchd", lambda: switch_pid() not in (0, old_pid))
    wait_until("its unit", lambda: run("systemctl is-active ovs-vswitchd", False) == "active")


def is_released() -> bool:
    settings = run("ovs-vsctl list open_vswitch -- list controller")
    return not any(it in settings for it in ["flow-restore-wait", "flow-sync-hold", "service"])
