"""Prints a table of the packets that each kind of restart loses, and fails if a hold lost any."""

import argparse
import os
import signal
import statistics
import sys
import time
from pathlib import Path

import failures
import lab
from lab import run
from traffic import ESTABLISHED, Result, Traffic

EVENTS = ["crash", "restart", "upgrade", "reload"]
PROTECTIONS = ["none", "daemon", "hitless"]
# The events that the other protections are measured on, for comparison.
COMPARED = ["crash", "reload"]
HEADING = (
    "| Controller | Protection | Event | Local | Conntrack | VXLAN "
    "| New flow after the death | After the start | Sent |"
)
# Long enough for the slowest event, so that nothing polls while the switch starts.
QUIET_SECONDS = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test-kernel", description=__doc__)
    parser.add_argument("--package", help=argparse.SUPPRESS)
    parser.add_argument("--switch-package", help=argparse.SUPPRESS)
    parser.add_argument("--flows", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--events", nargs="*", choices=EVENTS, default=EVENTS)
    parser.add_argument("--protections", nargs="*", choices=PROTECTIONS, default=PROTECTIONS)
    parser.add_argument("--controller", nargs="*", choices=["no", "yes"], default=["no", "yes"])
    parser.add_argument("--no-failures", action="store_true", help="skip the failures in mid-hold")
    parser.add_argument("--log", action="store_true", help="print the units' log at the end")
    return parser.parse_args()


def measure(event: str, arguments: argparse.Namespace, port: int) -> tuple[Result, float]:
    """Also returns when the new switch started."""
    lab.load_flows(arguments.flows)
    run("ovs-appctl revalidator/purge")
    old_pid = lab.switch_pid()
    traffic = Traffic(old_pid, port)
    if event == "crash":
        os.kill(old_pid, signal.SIGKILL)
        time.sleep(QUIET_SECONDS)
    elif event == "upgrade":
        run(f"dpkg --install {arguments.switch_package}")
    else:
        run(f"systemctl {event} openvswitch-switch")
    lab.wait_for_new_switch(old_pid)
    time.sleep(2)
    return traffic.finish(), lab.switch_start()


def describe(rounds: list[tuple[Result, float]]) -> str:
    """The most that any round lost, and the median times."""
    lost = [max(it.lost[name] for it, _ in rounds) for name in ESTABLISHED]
    times = [(it.served - it.death, it.served - start) for it, start in rounds if it.served]
    if len(times) < len(rounds):
        return "all | all | all | never | never"
    medians = (f"{statistics.median(it):.2f} s" for it in zip(*times, strict=True))
    return " | ".join([*map(str, lost), *medians])


def main(arguments: argparse.Namespace) -> int:
    lab.build(arguments.package)
    print(f"Linux {os.uname().release}, {run('ovs-vswitchd --version').splitlines()[0]}")
    print(HEADING)
    ports = iter(range(10_000, 60_000, 10))
    misses = []
    for controller in arguments.controller:
        for protection in arguments.protections:
            lab.configure(protection, controller == "yes", arguments.flows)
            for event in arguments.events:
                if protection != "hitless" and event not in COMPARED:
                    continue
                rounds = [measure(event, arguments, next(ports)) for _ in range(arguments.rounds)]
                results = [result for result, _ in rounds]
                case = f"{controller} | {protection} | {event}"
                print(f"| {case} | {describe(rounds)} | {min(it.sent for it in results)} |")
                # A reload is ovs-ctl's own hold, and its end flushes a bridge with a controller.
                is_promised = protection == "hitless" and (event, controller) != (
                    "reload",
                    "yes",
                )
                is_lossy = any(it.lost["local"] or it.lost["conntrack"] for it in results)
                is_stuck = any(it.served is None for it in results)
                if is_promised and (is_lossy or is_stuck) or not lab.is_released():
                    misses.append(case)
    if not arguments.no_failures:
        failures.check_all(arguments.flows)
    for case in misses:
        print(f"error: packets were lost, or the hold has not ended: {case}")
    return 1 if misses else 0


if __name__ == "__main__":
    parsed = parse_arguments()
    status = 1
    try:
        status = main(parsed)
    finally:
        if (status or parsed.log) and Path("/run/units.log").exists():
            print(Path("/run/units.log").read_text()[-20_000:])
    sys.exit(status)
