"""The Python contenders of the `peers` benchmark: peer.py TASK ARGUMENT...

It first prints "ready NAME" or "absent REASON". Then, for each line that it reads, it does its
task once, and prints the seconds that took and a tally by which the work is checked.
"""

import gc
import json
import struct
import sys
import time
from importlib.metadata import version
from pathlib import Path


def os_ken():
    from os_ken.ofproto import ofproto_protocol, ofproto_v1_3

    return f"os-ken {version('os-ken')}", ofproto_protocol.ProtocolDesc(ofproto_v1_3.OFP_VERSION)


def encode(flows_path, out_path):
    name, switch = os_ken()
    ofp, parser = switch.ofproto, switch.ofproto_parser
    flows = json.loads(Path(flows_path).read_text())

    def run():
        out = bytearray()
        start = time.perf_counter()
        for vlan, mac, vni, port in flows:
            actions = [
                parser.OFPActionPopVlan(),
                parser.OFPActionSetField(tunnel_id=vni),
                parser.OFPActionOutput(port, 0),
            ]
            message = parser.OFPFlowMod(
                switch,
                cookie=0x5EED,
                table_id=20,
                priority=2,
                out_port=ofp.OFPP_ANY,
                out_group=ofp.OFPG_ANY,
                match=parser.OFPMatch(vlan_vid=ofp.OFPVID_PRESENT | vlan, eth_dst=mac),
                instructions=[parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)],
            )
            message.set_xid(1)
            message.serialize()
            out += message.buf
        seconds = time.perf_counter() - start
        Path(out_path).write_bytes(out)
        return seconds, len(out)

    return name, run


def decode(dump_path):
    from os_ken.ofproto import ofproto_parser

    name, switch = os_ken()
    dump = Path(dump_path).read_bytes()

    def run():
        at = tally = 0
        start = time.perf_counter()
        while at < len(dump):
            header = struct.unpack_from("!BBHI", dump, at)
            end = at + header[2]
            for flow in ofproto_parser.msg(switch, *header, dump[at:end]).body:
                tally += len(flow.match.items())
                for instruction in flow.instructions:
                    for action in instruction.actions:
                        tally += 1 + getattr(action, "port", 0)
            at = end
        return time.perf_counter() - start, tally

    return name, run


def snapshot(remote, schema_path, table, *columns):
    import ovs.db.idl
    import ovs.json
    import ovs.poller
    import ovs.version

    def run():
        schema = ovs.db.idl.SchemaHelper(schema_path)
        schema.register_columns(table, list(columns))
        start = time.perf_counter()
        idl = ovs.db.idl.Idl(remote, schema, probe_interval=0)
        idl.run()
        while not idl.has_ever_connected():
            if time.perf_counter() - start > 120:
                sys.exit("the IDL got no snapshot in two minutes")
            poller = ovs.poller.Poller()
            idl.wait(poller)
            poller.timer_wait(1000)
            poller.block()
            idl.run()
        seconds = time.perf_counter() - start
        rows = idl.tables[table].rows.values()
        tally = sum(len(row.options) + len(row.external_ids) for row in rows)
        idl.close()
        return seconds, tally

    parser = "C" if ovs.json.PARSER == ovs.json.PARSER_C else "Python"
    return f"`ovs` {ovs.version.VERSION} IDL, {parser} JSON parser", run


def main(task, *arguments):
    try:
        name, run = {"encode": encode, "decode": decode, "snapshot": snapshot}[task](*arguments)
    except ImportError as error:
        print("absent", error)
        return
    print("ready", name, flush=True)
    for _ in sys.stdin:
        result = run()
        # Now, and not while another contender is being timed.
        gc.collect()
        print(*result, flush=True)


main(*sys.argv[1:])
