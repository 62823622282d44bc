"""Scopes, transactions, waiting, status and events."""

import flow_sync
import pytest

from sandbox import BRIDGE, PATIENCE, until


def next_event(events, kind):
    return next(event for event in events if event.kind == kind)


def until_timeout_says(waiter, text):
    """The driver may be slow to learn the reason, so this asks until it has."""

    def says():
        with pytest.raises(TimeoutError) as caught:
            waiter.wait(0.01)
        return text in str(caught.value)

    until(says)


def test_the_example_of_the_manual(switch):
    switch.add_port("tap1", 1)
    with flow_sync.Programmer("br-int", cookie=0x5EED) as bridge:
        bridge.replace("vm-1", "in_port=tap1,actions=drop")
        bridge.start()
        bridge.wait(timeout=PATIENCE)
    assert switch.flows() == ["cookie=0x5eed, in_port=tap1 actions=drop"]


def test_a_scope_has_groups_and_meters_and_survives_a_restart(switch, bridge):
    lines = ["meter=1,kbps,band=type=drop,rate=10\n", "group_id=2,type=all,bucket=output:3"]
    report = bridge.replace("a", [*lines, "actions=meter:1,group:2"]).wait()
    assert (report.added, report.held) == (3, 0)

    events = bridge.events()
    switch.kill()
    next_event(events, "disconnected")
    until_timeout_says(bridge, "the switch is not connected")
    status = bridge.status()
    assert (status.state, status.missing) == ("disconnected", 3)

    switch.launch()
    bridge.wait()
    assert switch.flows() == ["actions=meter:1,group:2"]
    next_event(events, "connected")
    report = next_event(events, "synced").report
    assert (report.cause, report.added) == ("reconnect", 3)


def test_nothing_is_written_before_start(switch):
    with flow_sync.Programmer(BRIDGE) as bridge:
        revision = bridge.replace("a", "actions=drop")
        for waiter in bridge, revision:
            with pytest.raises(TimeoutError, match=r"start\(\) has not been called"):
                waiter.wait(0)
        until(lambda: bridge.status().state == "incomplete")
        assert switch.flows() == []
        bridge.start()
        assert revision.wait().added == 1


def test_a_transaction_is_submitted_whole_or_not_at_all(switch, bridge):
    with bridge.transaction() as tx:
        for number, scope in enumerate(["vm/1", "vm/2", "base", "other"], 1):
            tx.replace(scope, f"priority={number},actions=drop")
    with pytest.raises(ValueError), bridge.transaction() as tx:
        tx.remove("base")
        tx.replace("vm/1", "nonsense")
    with pytest.raises(flow_sync.ClosedError):
        tx.submit()
    bridge.wait()
    assert len(switch.flows()) == 4

    with bridge.transaction() as tx:
        tx.remove_prefix("vm/")
        tx.replace("vm/3", "priority=5,actions=drop")
        tx.remove("other")
        report = tx.submit().wait()
    assert (report.added, report.deleted) == (1, 3)
    bridge.remove("base").wait()
    assert switch.flows() == ["priority=5 actions=drop"]


@pytest.mark.parametrize("keeps_revision", [False, True])
def test_a_wait_lasts_while_a_flow_is_held(switch, bridge, keeps_revision):
    waiter = bridge.replace("vm-1", "\nin_port=tap1,actions=drop")
    if not keeps_revision:
        waiter = bridge
    until_timeout_says(waiter, "1 held: vm-1:2: ")
    (held,) = until(lambda: bridge.status().holds)
    assert (held.scope, held.line, held.kind) == ("vm-1", 2, "absent_port")
    assert "tap1" in held.reason
    # Another scope's hold does not count for a revision.
    bridge.replace("base", "priority=0,actions=drop").wait()

    switch.add_port("tap1", 1)
    waiter.wait()
    assert switch.flows() == ["in_port=tap1 actions=drop", "priority=0 actions=drop"]
    until(lambda: bridge.status().state == "in_sync")


def test_a_cookie_range_is_owned_and_the_rest_is_left(switch):
    switch.ofctl("add-flow", "cookie=0x5e01,priority=1,actions=drop")
    switch.ofctl("add-flow", "cookie=0x7,priority=2,actions=drop")
    options = {"run_dir": switch.dir, "database": f"unix:{switch.dir}/db.sock"}
    with flow_sync.Programmer(BRIDGE, cookie=0x5E00, cookie_mask=0xFF00, **options) as bridge:
        bridge.replace("a", "priority=3,actions=drop")
        bridge.start()
        bridge.wait()
    assert [flow.split(",")[0] for flow in switch.flows()] == ["cookie=0x5e00", "cookie=0x7"]

    with flow_sync.Programmer(BRIDGE, exclusive=True, allow_empty=True) as bridge:
        bridge.start()
        bridge.wait()
        assert switch.flows() == []


def test_a_state_folder_lets_the_next_programmer_clean_up(switch, tmp_path):
    for priority in 1, 2:
        with flow_sync.Programmer(BRIDGE, state_dir=tmp_path / "state") as bridge:
            bridge.replace(f"scope-{priority}", f"priority={priority},actions=drop")
            bridge.start()
            bridge.wait()
        assert switch.flows() == [f"priority={priority} actions=drop"]


def test_warnings_are_events(switch, bridge):
    with bridge.events() as events:
        switch.vsctl(f"set bridge {BRIDGE} fail_mode=standalone")
        assert any(it.kind == "warning" and "standalone" in it.message for it in events)
    assert list(events) == []


def test_read_ahead_sends_flows_early_and_commits_only_what_is_submitted(switch):
    switch.run("ovs-appctl", "vlog/disable-rate-limit")
    switch.run("ovs-appctl", "vlog/set", "vconn:console:dbg")
    with flow_sync.Programmer(BRIDGE, read_ahead=True) as bridge:
        until(lambda: bridge.status().state == "incomplete")
        bridge.transaction().replace("abandoned", "priority=4321,actions=drop")
        until(lambda: "priority=4321" in (switch.dir / "ovs-vswitchd.log").read_text())
        assert switch.flows() == []
        bridge.replace("a", "priority=1,actions=drop")
        bridge.start()
        bridge.wait()
    assert switch.flows() == ["priority=1 actions=drop"]
