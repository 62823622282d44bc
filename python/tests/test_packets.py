"""Packet-ins and packet-outs."""

import flow_sync
import pytest

from sandbox import BRIDGE, until

FRAME = bytes.fromhex("02000000000b 02000000000a 88b5") + bytes(range(50))


def test_a_paused_packet_has_its_data_and_goes_on_when_resumed(switch, bridge):
    switch.add_port("tap1", 1)
    packets = bridge.packet_ins()
    flows = """
        cookie=9,in_port=tap1,actions=set_field:7->reg3,controller(userdata=01.02,pause),resubmit(,1)
        table=1,actions=controller
    """
    bridge.replace("a", flows).wait()
    switch.receive("tap1", FRAME)

    first = packets.get()
    assert (first.packet, first.userdata, first.paused) == (FRAME, b"\1\2", True)
    assert (first.in_port, first.in_port_name, first.table, first.cookie) == (1, "tap1", 0, 9)
    assert (first.reason, first.metadata["reg3"]) == ("action", 7)

    bridge.resume_packet(first)
    second = next(packets)
    assert (second.packet, second.table, second.userdata, second.paused) == (FRAME, 1, b"", False)
    with pytest.raises(ValueError, match="not paused"):
        bridge.resume_packet(second)
    with pytest.raises(TimeoutError):
        packets.get(0)
    assert packets.dropped == 0


def test_a_full_queue_counts_what_it_drops(bridge):
    packets = bridge.packet_ins()

    def overflows():
        bridge.packet_out(FRAME, ",".join(["controller"] * 90))
        return packets.dropped

    until(overflows)
    packets.close()
    assert packets.dropped > 0


def test_packet_out_and_a_controller_id(switch):
    switch.add_port("tap1", 1)
    with flow_sync.Programmer(BRIDGE, controller_id=5) as bridge, bridge.packet_ins() as packets:
        bridge.start()
        bridge.replace("a", "in_port=tap1,actions=controller(id=5)").wait()
        for in_port in "tap1", 1:
            bridge.packet_out(bytearray(FRAME), "resubmit(,0)", in_port=in_port)
            assert packets.get().packet == FRAME
        bridge.packet_out(FRAME, 'clone(set_field:1->reg0,output:LOCAL), output:"tap1",output:tap1')
        until(lambda: "tx pkts=2," in switch.ofctl("dump-ports", "tap1"))
        with pytest.raises(flow_sync.RequestError, match="absent"):
            bridge.packet_out(FRAME, "output:absent")


def test_a_packet_that_cannot_be_sent(offline):
    with pytest.raises(flow_sync.RequestError, match="not connected"):
        offline.packet_out(FRAME, "normal")
    for packet, actions in (FRAME, "nonsense"), (b"", "normal"), (bytes(70000), "normal"):
        with pytest.raises(ValueError):
            offline.packet_out(packet, actions)
    with pytest.raises(ValueError, match="in_port"):
        offline.packet_out(FRAME, "normal", in_port=2**32)
    with pytest.raises(TypeError):
        offline.packet_out(64, "normal")
