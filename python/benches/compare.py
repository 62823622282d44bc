"""Times flow_sync beside os-ken, on installing a tunnel bridge's unicast flows and restoring them.

Each turn has a new private switch and a new process, which starts with the same Python tuples.
The contenders take turns, in an order that rotates. After each step, `ovs-ofctl diff-flows` must
find the bridge exactly right.

  flow_sync      with read_ahead: formats text for a scope per network, submits, and waits
  os-ken app     an OSKenApp, to which the switch connects over loopback TCP: send_msg for each
                 OFPFlowMod and one barrier, and the same again when the switch reconnects
  os-ken parser  the same messages without the framework, buffered into the bridge's Unix socket
  floor          the same bytes, encoded in advance, into that socket

  install        from the tuples, already connected, to the switch's confirmation
  restore        after kill -9 of the switch: from the end of the handshake to the confirmation
  from launch    the same restore, from the launch of the new switch, so with the reconnection
"""

import argparse
import selectors
import statistics
import subprocess
import sys
import time
from pathlib import Path

import contenders

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sandbox import Switch  # noqa: E402

STEPS = ["install", "restore", "from launch"]


def turn(name: str, python: str, flows: int, expected: str) -> list[float]:
    """The seconds that each step took."""
    command = [python, contenders.__file__, name, str(flows)]
    pipe = subprocess.PIPE
    with (
        Switch() as switch,
        subprocess.Popen(command, env=switch.env, stdin=pipe, stdout=pipe, text=True) as process,
        selectors.DefaultSelector() as selector,
    ):
        assert (output := process.stdout) is not None
        selector.register(output, selectors.EVENT_READ)
        (path := switch.dir / "expected.flows").write_text(expected)

        def checked_step() -> tuple[float, float]:
            if not selector.select(60 + flows / 500) or not (line := output.readline()):
                sys.exit(f"{name} did not finish")
            switch.ofctl("diff-flows", str(path))
            began, ended = map(float, line.split())
            return began, ended

        try:
            began, installed = checked_step()
            switch.kill()
            launched = time.monotonic()
            switch.launch()
            connected, restored = checked_step()
        finally:
            process.kill()
    return [installed - began, restored - connected, restored - launched]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--flows", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--os-ken-python", default=sys.executable, help="a Python that has os-ken")
    options = parser.parse_args()
    if options.flows < 1 or options.rounds < 1:
        parser.error("--flows and --rounds must be at least 1")

    ask = "from importlib.metadata import version; print(version('os-ken'))"
    found = subprocess.run([options.os_ken_python, "-c", ask], capture_output=True, text=True)
    if found.returncode != 0:
        parser.error("os-ken is missing; install it, or give --os-ken-python")
    print(__doc__)
    print(f"{options.flows:,} flows, {options.rounds} rounds, os-ken {found.stdout}", flush=True)

    expected = "".join(
        f"cookie={contenders.COOKIE},{line}\n"
        for network in contenders.make_fdb(options.flows).items()
        for line in contenders.flow_lines(*network)
    )
    names = list(contenders.CONTENDERS)
    times: dict[str, list[list[float]]] = {name: [] for name in names}
    for number in range(options.rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            python = options.os_ken_python if name.startswith("os-ken") else sys.executable
            times[name].append(turn(name, python, options.flows, expected))

    print("| Step | Contender | Median | Range | Times flow_sync's |\n|---|---|---|---|---|")
    for column, step in enumerate(STEPS):
        ours = statistics.median(it[column] for it in times["flow_sync"])
        for name in names:
            seconds = [it[column] for it in times[name]]
            median, spread = statistics.median(seconds), f"{min(seconds):.3f} to {max(seconds):.3f}"
            print(f"| {step} | {name} | {median:.3f} s | {spread} s | {median / ours:.1f} |")


if __name__ == "__main__":
    main()
