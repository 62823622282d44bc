"""Threads, the GIL, signals, and the end of a programmer or of its process."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import flow_sync
import pytest

from sandbox import BRIDGE, PATIENCE, until


def is_blocked(thread):
    """Whether it has got as far as waiting for the driver."""
    frame = sys._current_frames().get(thread.ident)
    return frame is not None and frame.f_code.co_name == "select"


def test_many_threads_share_a_programmer(switch, bridge):
    def work(number):
        for priority in range(10):
            bridge.replace(f"t{number}", f"table={number},priority={priority},actions=drop")
            bridge.wait()
            bridge.status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 9)))
    assert switch.flows() == [f"table={it}, priority=9 actions=drop" for it in range(1, 9)]


def test_other_threads_run_during_a_wait(switch):
    with flow_sync.Programmer(BRIDGE) as bridge:
        bridge.replace("a", "actions=drop")
        waiter = threading.Thread(target=bridge.wait, daemon=True)
        waiter.start()
        until(lambda: is_blocked(waiter))
        bridge.start()
        waiter.join()
    assert switch.flows() == ["actions=drop"]


def test_the_driver_repairs_while_the_gil_is_held(switch, bridge):
    bridge.replace("a", "actions=drop").wait()
    script = f"""
        set -e
        ovs-ofctl del-flows {BRIDGE}
        for _ in $(seq {PATIENCE * 100}); do
            if ovs-ofctl dump-flows {BRIDGE} | grep -q drop; then exit 0; fi
            sleep 0.01
        done
        exit 1
    """
    # A function that is called through PyDLL keeps the GIL.
    assert ctypes.PyDLL(None).system(script.encode()) == 0


def test_ctrl_c_interrupts_a_wait(offline):
    def interrupt():
        until(lambda: is_blocked(threading.main_thread()))
        # A signal that comes just before a system call begins does not interrupt it.
        while not interrupted.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            interrupted.wait(0.05)

    def handler(*arguments):
        if not raised:
            raised.append(True)
            signal.default_int_handler(*arguments)

    interrupted, raised = threading.Event(), []
    thread = threading.Thread(target=interrupt)
    before = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            thread.start()
            offline.wait()
    finally:
        interrupted.set()
        thread.join()
        signal.signal(signal.SIGINT, before)


def test_close_wakes_every_waiter(offline):
    packets, revision = offline.packet_ins(), offline.remove("a")
    with ThreadPoolExecutor(3, "waiter") as pool:
        calls = [pool.submit(list, packets), pool.submit(offline.wait), pool.submit(revision.wait)]
        waiters = [it for it in threading.enumerate() if it.name.startswith("waiter")]
        try:
            until(lambda: all(map(is_blocked, waiters)))
        finally:
            offline.close()
    assert calls[0].result() == []
    assert all(isinstance(it.exception(), flow_sync.ClosedError) for it in calls[1:])


def test_garbage_collection_stops_the_thread_and_leaves_the_flows(switch):
    before = set(os.listdir("/proc/self/task"))
    bridge = flow_sync.Programmer(BRIDGE)
    bridge.replace("a", "actions=drop")
    bridge.start()
    bridge.wait()
    assert set(os.listdir("/proc/self/task")) - before
    del bridge
    until(lambda: set(os.listdir("/proc/self/task")) <= before)
    assert switch.flows() == ["actions=drop"]


@pytest.mark.parametrize(
    "ending",
    [
        "",
        """
def churn():
    while True:
        bridge.replace("a", "actions=drop").wait()
threading.Thread(target=churn, daemon=True).start()
threading.Thread(target=list, args=[bridge.events()], daemon=True).start()
bridge.events().get()
""",
        """
bridge.status()
if os.fork() == 0:
    try:
        bridge.status()
    except flow_sync.ClosedError:
        bridge.close()
        sys.exit(0)
    sys.exit(1)
assert os.wait()[1] == 0
bridge.wait()
""",
    ],
    ids=["idle", "busy", "forked"],
)
def test_the_interpreter_exits_with_a_live_programmer(switch, ending):
    script = f"""
import os, sys, threading, flow_sync
bridge = flow_sync.Programmer("{BRIDGE}")
bridge.replace("a", "actions=drop")
bridge.start()
bridge.wait()
{ending}"""
    command = [sys.executable, "-I", "-Wignore::DeprecationWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    assert switch.flows() == ["actions=drop"]
