"""Exceptions, their places, and bad arguments."""

import math
import pickle

import flow_sync
import pytest

from sandbox import BRIDGE


def test_a_parse_error_has_its_place(offline):
    with pytest.raises(ValueError) as caught:
        offline.replace("vm-1", "actions=drop\nip,nw_dts=10.0.0.1,actions=drop")
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert isinstance(error, flow_sync.ParseError)
        assert (error.scope, error.line, error.column) == ("vm-1", 2, 4)
        assert "nw_dst" in error.help
        assert str(error).startswith("vm-1: line 2, column 4: ")


def test_a_foreign_cookie_has_its_place(offline):
    with pytest.raises(flow_sync.FlowError) as caught:
        offline.replace("a", "\ncookie=7,actions=drop")
    assert (caught.value.scope, caught.value.line) == ("a", 2)


def test_a_collision_has_both_places_and_is_raised_once(switch, bridge):
    events = bridge.events()
    bridge.replace("a", "actions=drop")
    bridge.replace("b", "\nactions=normal")
    bridge.replace("c", "priority=1,actions=drop")
    with pytest.raises(flow_sync.CollisionError) as caught:
        bridge.wait()
    error = caught.value
    assert {(error.scope, error.line), (error.other_scope, error.other_line)} == {
        ("a", 1),
        ("b", 2),
    }
    bridge.wait()
    assert switch.flows() == ["actions=drop", "priority=1 actions=drop"]
    assert next(it.error for it in events if it.kind == "rejected").args == error.args


def test_a_rejection_is_not_hidden_by_an_earlier_hold(bridge):
    revisions = [bridge.replace("held", "in_port=absent,actions=drop")]
    revisions += [bridge.replace("a", "actions=drop"), bridge.replace("b", "actions=normal")]
    with pytest.raises(flow_sync.CollisionError):
        bridge.wait()


@pytest.mark.parametrize("all_or_nothing", [False, True])
def test_a_refusal_has_its_place_and_its_revision_collects_it(switch, bridge, all_or_nothing):
    table = "--id=@t create flow_table flow_limit=0 overflow_policy=refuse"
    switch.vsctl(f"-- {table} -- set bridge {BRIDGE} flow_tables:2=@t")
    tx = bridge.transaction(all_or_nothing=all_or_nothing)
    tx.replace("good", "actions=drop")
    tx.replace("bad", "\n\ntable=2,actions=drop")
    with pytest.raises(flow_sync.RefusedError) as caught:
        tx.submit().wait()
    assert (caught.value.scope, caught.value.line) == ("bad", 3)
    assert [it.kind for it in caught.value.refusals] == ["refused"]
    bridge.wait()
    assert switch.flows() == ([] if all_or_nothing else ["actions=drop"])


def test_uncollected_rejections_are_bounded(bridge):
    bridge.replace("a", "actions=drop")
    for _ in range(1000):
        bridge.replace("b", "actions=normal")
    bridge.replace("c", "priority=1,actions=drop").wait()
    raised = 0
    while True:
        try:
            bridge.wait()
            break
        except flow_sync.CollisionError:
            raised += 1
    assert 100 <= raised < 1000


def test_emptying_the_bridge_has_to_be_allowed(switch):
    with flow_sync.Programmer(BRIDGE) as bridge:
        bridge.start()
        bridge.replace("a", "actions=drop").wait()
        with pytest.raises(flow_sync.Error, match="allow_empty"):
            bridge.remove("a").wait()
    with flow_sync.Programmer(BRIDGE, exclusive=True) as bridge:
        bridge.start()
        with pytest.raises(flow_sync.Error, match="allow_empty"):
            bridge.wait()
    assert switch.flows() == ["actions=drop"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"cookie": -1}, ValueError),
        ({"cookie": 10**5000}, ValueError),
        ({"cookie": 2**64 - 1}, ValueError),
        ({"cookie": "1"}, TypeError),
        ({"cookie": 1, "cookie_mask": 0}, ValueError),
        ({"cookie_mask": 1}, ValueError),
        ({"controller_id": 65536}, ValueError),
        ({"exclusive": "no"}, TypeError),
        ({"run_dir": 5}, TypeError),
        ({"database": "nonsense"}, ValueError),
        ({"state_dir": __file__}, flow_sync.Error),
        ({"ca_cert": __file__}, ValueError),
        (dict.fromkeys(["private_key", "certificate", "ca_cert"], __file__), ValueError),
        ({"bridge": ""}, ValueError),
        ({"bridge": None}, TypeError),
    ],
)
def test_bad_settings(options, error):
    with pytest.raises(error):
        flow_sync.Programmer(**{"bridge": BRIDGE, **options})


def test_bad_arguments(offline):
    for timeout in -1, math.nan, -math.inf:
        with pytest.raises(ValueError, match="timeout"):
            offline.wait(timeout)
    for scope, flows in (1, ""), ("a", None), ("a", b"actions=drop"), ("a", [1]):
        with pytest.raises(TypeError):
            offline.replace(scope, flows)
    for scope, flows in ("a\0", ""), ("a", "\ud800"), ("a", "priority=" + "9" * 99):
        with pytest.raises(ValueError):
            offline.replace(scope, flows)
    with pytest.raises(TypeError, match="timeout"):
        offline.wait("1")
    with pytest.raises(TypeError):
        offline.resume_packet(b"")


def test_any_long_timeout_will_do(bridge):
    for timeout in math.inf, 10**400, 1e300:
        bridge.wait(timeout)


def test_use_after_close(offline):
    tx, events, revision = offline.transaction(), offline.events(), offline.remove("a")
    overlay = flow_sync.Overlay(offline, "192.0.2.10")
    offline.close()
    offline.close()
    for use in (
        *(offline.start, offline.wait, offline.status, offline.events, offline.packet_ins),
        *(offline.transaction, offline.__enter__, tx.submit, events.get, revision.wait),
        overlay.submit,
        lambda: offline.replace("a", ""),
        lambda: offline.packet_out(bytes(14), "drop"),
    ):
        with pytest.raises(flow_sync.ClosedError, match="closed"):
            use()
