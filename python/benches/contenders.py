"""One turn of one contender: contenders.py NAME FLOWS. compare.py runs this, and has the method.

It installs the flows, and restores them once the switch has restarted. After each, it prints the
monotonic clock at the beginning and at the end. Its switch is the one in $OVS_RUNDIR.
"""

import os
import queue
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

BRIDGE = "br-int"
COOKIE = 0x5EED
NETWORKS = 200

# For each local VLAN, its remote MACs with their tunnel keys and ports.
Fdb = dict[int, list[tuple[str, int, int]]]


def make_fdb(flows: int) -> Fdb:
    fdb: Fdb = {}
    for number in range(flows):
        vlan, mac = 1 + number % NETWORKS, "fa:16:" + number.to_bytes(4, "big").hex(":")
        fdb.setdefault(vlan, []).append((mac, 1000 + vlan, 1 + number % 997))
    return fdb


def flow_lines(vlan: int, entries: list[tuple[str, int, int]]) -> list[str]:
    return [
        f"table=20,priority=2,dl_vlan={vlan},dl_dst={mac},"
        f"actions=pop_vlan,set_field:{key}->tun_id,output:{port}"
        for mac, key, port in entries
    ]


def flow_mods(datapath: Any, fdb: Fdb) -> Iterator[Any]:
    ofp, parser = datapath.ofproto, datapath.ofproto_parser
    for vlan, entries in fdb.items():
        for mac, key, port in entries:
            actions = [
                parser.OFPActionPopVlan(),
                parser.OFPActionSetField(tunnel_id=key),
                parser.OFPActionOutput(port, 0),
            ]
            yield parser.OFPFlowMod(
                datapath,
                cookie=COOKIE,
                table_id=20,
                priority=2,
                match=parser.OFPMatch(vlan_vid=ofp.OFPVID_PRESENT | vlan, eth_dst=mac),
                instructions=[parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)],
            )


def report(began: float) -> None:
    print(began, time.monotonic(), flush=True)


def with_flow_sync(fdb: Fdb) -> None:
    import flow_sync

    with flow_sync.Programmer(BRIDGE, cookie=COOKIE, read_ahead=True) as bridge:
        while bridge.status().state == "disconnected":
            time.sleep(0.01)
        began = time.monotonic()
        with bridge.transaction() as tx:
            for vlan, entries in fdb.items():
                tx.replace(f"network-{vlan}", flow_lines(vlan, entries))
        bridge.start()
        bridge.wait()
        events = bridge.events()
        report(began)

        next(it for it in events if it.kind == "connected")
        began = time.monotonic()
        bridge.wait()
        report(began)
        sys.stdin.read()


def with_os_ken_app(fdb: Fdb) -> None:
    from os_ken import cfg
    from os_ken.base.app_manager import AppManager, OSKenApp
    from os_ken.controller import ofp_event, ofp_handler
    from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls
    from os_ken.ofproto import ofproto_v1_3

    datapaths: queue.Queue[Any] = queue.Queue()
    barriers: queue.Queue[Any] = queue.Queue()

    class Agent(OSKenApp):  # type: ignore[misc]
        OFP_VERSIONS = [ofproto_v1_3.OFP_VERSION]

        @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)  # type: ignore[misc]
        def connected(self, event: Any) -> None:
            datapaths.put(event.datapath)

        @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)  # type: ignore[misc]
        def confirmed(self, event: Any) -> None:
            barriers.put(event)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    cfg.CONF(args=[f"--ofp-tcp-listen-port={port}", "--ofp-listen-host=127.0.0.1"])
    manager = AppManager.get_instance()
    for app in [manager.instantiate(it) for it in (ofp_handler.OFPHandler, Agent)]:
        app.start()
    controller = f"""set-controller {BRIDGE} tcp:127.0.0.1:{port}
        -- set controller {BRIDGE} connection_mode=out-of-band inactivity_probe=0"""
    subprocess.run(["ovs-vsctl", *controller.split()], check=True)

    while True:
        datapath = datapaths.get()
        began = time.monotonic()
        for message in flow_mods(datapath, fdb):
            datapath.send_msg(message)
        datapath.send_barrier()
        barriers.get()
        report(began)


def with_os_ken_parser(fdb: Fdb) -> None:
    from os_ken.ofproto import ofproto_protocol, ofproto_v1_3

    datapath = ofproto_protocol.ProtocolDesc(ofproto_v1_3.OFP_VERSION)

    def messages() -> Iterator[bytes]:
        for message in flow_mods(datapath, fdb):
            message.set_xid(1)
            message.serialize()
            yield message.buf

    write_on_each_connection(messages)


def with_nothing(fdb: Fdb) -> None:
    def flow_mod(vlan: int, mac: str, key: int, port: int) -> bytes:
        add = struct.pack("!QQBB4xHIII4x", COOKIE, 0, 20, 0, 2, 0xFFFFFFFF, 0, 0)
        address = bytes.fromhex(mac.replace(":", ""))
        match = struct.pack("!HHI6sIH4x", 1, 20, 0x80000606, address, 0x80000C02, 0x1000 | vlan)
        pop_vlan = struct.pack("!HH4x", 18, 8)
        set_tun_id = struct.pack("!HHIQ", 25, 16, 0x80004C08, key)
        output = struct.pack("!HHI8x", 0, 16, port)
        return frame(14, add + match + struct.pack("!HH4x", 4, 48) + pop_vlan + set_tun_id + output)

    encoded = b"".join(flow_mod(vlan, *it) for vlan, entries in fdb.items() for it in entries)
    write_on_each_connection(lambda: [encoded])


def frame(kind: int, body: bytes = b"") -> bytes:
    return struct.pack("!BBHI", 4, kind, 8 + len(body), 1) + body


def write_on_each_connection(messages: Callable[[], Iterable[bytes]]) -> None:
    hello, barrier, barrier_reply = 0, 20, 21
    while True:
        with socket.socket(socket.AF_UNIX) as switch:
            if switch.connect_ex(f"{os.environ['OVS_RUNDIR']}/{BRIDGE}.mgmt") != 0:
                time.sleep(0.005)
                continue
            with switch.makefile("rb") as reader, switch.makefile("wb", 1 << 14) as writer:
                try:
                    switch.sendall(frame(hello))
                    while header := reader.read(8):
                        _, kind, length, _ = struct.unpack("!BBHI", header)
                        reader.read(length - 8)
                        if kind == hello:
                            began = time.monotonic()
                            writer.writelines(messages())
                            writer.write(frame(barrier))
                            writer.flush()
                        elif kind == barrier_reply:
                            report(began)
                except ConnectionError:
                    # It reached the old switch while that was being killed.
                    pass


CONTENDERS = {
    "flow_sync": with_flow_sync,
    "os-ken app": with_os_ken_app,
    "os-ken parser": with_os_ken_parser,
    "floor": with_nothing,
}

if __name__ == "__main__":
    CONTENDERS[sys.argv[1]](make_fdb(int(sys.argv[2])))
