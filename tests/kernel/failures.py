"""Failures in mid-hold, under systemd. None may leave the host held."""

import os
import signal
from collections.abc import Callable
from pathlib import Path

import lab
from lab import run

FIND_HOOK = "pkill -0 -f '^/usr/bin/flow-sync hitless end'"


def signal_daemon(name: str) -> None:
    run(f"systemctl kill --signal={name} flow-sync")


def crash_into_hold() -> int:
    """Returns the old switch's pid, once the hook waits for a daemon that is stalled."""
    # The daemon must answer the first hook, and stall before the switch starts.
    Path(lab.DROP_INS / "stall.conf").write_text(
        "[Service]\nExecStartPre=/bin/systemctl kill --signal=STOP flow-sync\n"
    )
    run("systemctl daemon-reload")
    old_pid = lab.switch_pid()
    os.kill(old_pid, signal.SIGKILL)
    lab.wait_until("the hook", lambda: bool(run(f"{FIND_HOOK} && echo found", False)))
    assert not lab.is_released(), "the switch was never held"
    return old_pid


def stalled_daemon() -> None:
    lab.wait_for_new_switch(crash_into_hold())


def dead_daemon() -> None:
    old_pid = crash_into_hold()
    signal_daemon("KILL")
    lab.wait_for_new_switch(old_pid)


def killed_hook() -> None:
    old_pid = crash_into_hold()
    run("systemctl kill --kill-whom=control --signal=KILL ovs-vswitchd")
    lab.wait_for_new_switch(old_pid)


def absent_binary() -> None:
    old_pid = crash_into_hold()
    run("mv /usr/bin/flow-sync /usr/bin/flow-sync.gone")
    run("systemctl kill --kill-whom=control --signal=KILL ovs-vswitchd")
    lab.wait_for_new_switch(old_pid)
    assert lab.is_released()
    run("systemctl restart openvswitch-switch")
    run("mv /usr/bin/flow-sync.gone /usr/bin/flow-sync")


def failed_start() -> None:
    Path(lab.DROP_INS / "stall.conf").write_text(
        "[Service]\nRestart=no\nExecStart=\n"
        "ExecStart=/bin/sh -c 'ovs-vsctl list open_vswitch >/run/at-start; exit 1'\n"
    )
    run("systemctl daemon-reload")
    run("systemctl restart ovs-vswitchd", check=False)
    assert "flow-restore-wait" in Path("/run/at-start").read_text(), "the switch was never held"


def reboot_in_mid_hold() -> None:
    """What a reboot leaves is the flag in the database's file, and no daemon."""
    run("systemctl stop ovs-vswitchd && flow-sync hitless begin --demote-controllers")
    assert not lab.is_released(), "the switch was never held"
    run("systemctl stop flow-sync ovsdb-server && systemctl start openvswitch-switch")


FAILURES: list[Callable[[], None]] = [
    stalled_daemon,
    dead_daemon,
    killed_hook,
    absent_binary,
    failed_start,
    reboot_in_mid_hold,
]


def check_all(flows: int) -> None:
    for failure in FAILURES:
        lab.configure("hitless", has_controller=True, flows=flows)
        failure()
        assert lab.is_released(), f"{failure.__name__} has left the host held"
        print(f"{failure.__name__.replace('_', ' ')}: not held")
        run("systemctl kill --signal=CONT flow-sync", check=False)
        (lab.DROP_INS / "stall.conf").unlink(missing_ok=True)
        run("systemctl daemon-reload && systemctl start openvswitch-switch")
