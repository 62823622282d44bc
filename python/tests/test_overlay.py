"""The overlay, against what Neutron's agent made of the same messages."""

import json
import re
from pathlib import Path

import flow_sync
import pytest

from sandbox import BRIDGE, until

SAMPLES = Path(__file__).parents[2] / "samples" / "neutron"


def comparable(flows):
    """The flows without their cookies, and with their outputs sorted."""
    parts = (re.sub(r"cookie=\w+", "", flow.strip()).split(",output:") for flow in flows)
    return sorted((first, sorted(outputs)) for first, *outputs in parts)


def test_l2population_s_messages_give_neutron_s_flows(switch, bridge):
    switch.add_port("patch-int", 1)
    sample = json.loads((SAMPLES / "mixed" / "overlay.json").read_text())
    overlay = flow_sync.Overlay(bridge, sample["local_ip"], arp_responder=True)
    for name, network in sample["networks"].items():
        overlay.add_network(name, **{key: it for key, it in network.items() if key != "ports"})
    overlay.add_fdb_entries(sample["networks"])

    steps = sorted((SAMPLES / "steps").glob("0[12]-*.json"))
    assert len(steps) == 2
    for step in steps:
        message = json.loads(step.read_text())
        getattr(overlay, message["method"])(message["fdb_entries"])
        overlay.submit().wait()
        expected = step.with_suffix(".flows").read_text().splitlines()
        assert comparable(switch.flows()) == comparable(expected)

    overlay.remove_fdb_entries(json.loads(steps[0].read_text())["fdb_entries"])
    overlay.submit().wait()
    assert not any("fa:16:3e:20:01:01" in flow for flow in switch.flows())
    for name in sample["networks"]:
        overlay.remove_network(name)
    overlay.submit().wait()
    until(lambda: switch.vsctl(f"list-ports {BRIDGE}").split() == ["patch-int"])


def test_tunnel_settings(switch, bridge):
    switch.add_port("uplink", 1)
    settings = {"vxlan_udp_port": 8472, "df_default": False, "csum": True, "tos": 40}
    overlay = flow_sync.Overlay(bridge, "192.0.2.10", patch_port="uplink", **settings)
    overlay.add_network("blue", network_type="vxlan", segment_id=1, local_vlan=1)
    overlay.add_fdb_entries({"blue": {"ports": {"192.0.2.11": [("00:00:00:00:00:00", "0.0.0.0")]}}})
    overlay.submit()
    bridge.wait()
    options = switch.vsctl("get interface vxlan-c000020b options").replace('"', "")
    for option in "dst_port=8472", "df_default=false", "csum=true", "tos=":
        assert option in options


@pytest.mark.parametrize(
    "disturb",
    [
        lambda bridge, tx: tx.remove_prefix(""),
        lambda bridge, tx: tx.remove_prefix("overlay/"),
        lambda bridge, tx: tx.remove("overlay"),
        lambda bridge, tx: flow_sync.Overlay(bridge, "192.0.2.10").submit(),
    ],
)
def test_an_overlay_whose_scopes_were_changed_gives_way_to_a_new_one(switch, bridge, disturb):
    def install():
        overlay = flow_sync.Overlay(bridge, "192.0.2.10")
        overlay.add_network("blue", network_type="vxlan", segment_id=1, local_vlan=1)
        overlay.add_fdb_entries(
            {"blue": {"ports": {"192.0.2.11": [("fa:16:3e:00:00:01", "10.0.0.5")]}}}
        )
        overlay.submit().wait()
        return overlay

    def flows():
        return sorted(re.sub(r"(in_port=|output:)\d+", "PORT", flow) for flow in switch.flows())

    switch.add_port("patch-int", 1)
    overlay = install()
    with bridge.transaction() as tx:
        tx.remove_prefix("other")
        tx.replace("mine", "table=99,actions=drop")
    overlay.submit()
    bridge.wait()
    whole = flows()

    with bridge.transaction() as tx:
        disturb(bridge, tx)
        tx.replace("mine", "table=99,actions=drop")
    with pytest.raises(flow_sync.ClosedError, match="make a new Overlay"):
        overlay.submit()
    install()
    bridge.wait()
    assert flows() == whole


def test_bad_input(offline):
    for settings in {"local_ip": "x"}, {"tos": 3}, {"tos": -4}, {"vxlan_udp_port": 0}:
        with pytest.raises(ValueError, match=next(iter(settings))):
            flow_sync.Overlay(offline, **{"local_ip": "192.0.2.10", **settings})
    overlay = flow_sync.Overlay(offline, "192.0.2.10")
    good = {"network_type": "vxlan", "segment_id": 1, "local_vlan": 1}
    for bad in {"network_type": "x"}, {"segment_id": 2**80}, {"local_vlan": 4095}:
        with pytest.raises(ValueError):
            overlay.add_network("blue", **{**good, **bad})
    overlay.add_network("blue", **good)
    with pytest.raises(ValueError, match="not an l2population message"):
        overlay.add_fdb_entries({"blue": 1})
    with pytest.raises(ValueError, match="blue.*192.0.2.11"):
        overlay.add_fdb_entries({"blue": {"ports": {"192.0.2.11": [["no mac", "10.0.0.1"]]}}})
