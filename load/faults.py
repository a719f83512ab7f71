"""A worker's memory, and how long small requests wait, under each kind of hostile traffic and under all at once.

The traffic is that of tests/serving/faults at its full scale, against a server of this script's own on loopback.
The exit status is 1 if any figure is out of bounds. A wrong answer stops the run.
"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from threading import Barrier
from typing import Any

from load.measures import cpu_seconds, megabytes
from tests.serving.faults import costly, crowds, http2, images
from tests.serving.faults.target import HEADERS, Target, target_server
from tests.wire import connection, post, read_answer

COSTLY, CROWDS = costly.COSTLY + images.COSTLY_IMAGES, crowds.CROWDS + http2.HTTP2_FLOODS + images.IMAGE_HOSTS
MOST_MEGABYTES, LONGEST_WAIT_SECONDS = 1000, 0.25
# Ten times the input may take this many times the CPU. Quadratic work would take a hundred.
MOST_GROWTH = 25
HOLD_SECONDS = 3
PROBES = {"/health": b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n", "count": post("/v1/count", {"text": " a"}, *HEADERS)}

Fault = Callable[..., Any]


def name_of(fault: Fault) -> str:
    return fault.__name__.replace("_", " ")


def attack(fault: Fault, target: Target, seconds: float, ready: Barrier, is_alone: bool) -> Counter[str]:
    """Runs in a process of its own, and gives way to the probes, so that it is the server that they wait for."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    hold = partial(time.sleep, HOLD_SECONDS)
    one_round = fault(1).sender(target) if fault in COSTLY else partial(fault, target, 1, hold)
    ready.wait()
    outcomes, end = Counter[str](), time.monotonic() + seconds
    while time.monotonic() < end:
        try:
            outcomes.update(one_round())
        except ConnectionError:
            if is_alone:
                raise
            # Among fifty others it may get so little CPU that it reads slowly, and the server then takes its room.
            outcomes["cut off"] += 1
    return outcomes


def longest_waits(target: Target, is_over: Callable[[], bool]) -> dict[str, float]:
    waits = dict.fromkeys(PROBES, 0.0)
    with closing(connection(target)) as opened, opened.makefile("rb") as file:
        while not is_over():
            for name, request in PROBES.items():
                started = time.perf_counter()
                opened.sendall(request)
                answer = read_answer(file)
                waits[name] = max(waits[name], time.perf_counter() - started)
                assert answer.status == 200, answer
                time.sleep(0.005)
    return waits


def endure(label: str, faults: Sequence[Fault], seconds: float) -> bool:
    context = get_context("spawn")
    with target_server() as (server, target), context.Manager() as manager:
        ready = manager.Barrier(len(faults) + 1)
        with ProcessPoolExecutor(len(faults), context) as pool:
            attacks = [pool.submit(attack, fault, target, seconds, ready, len(faults) == 1) for fault in faults]
            ready.wait(600)
            waits = longest_waits(target, lambda: all(each.done() for each in attacks))
        outcomes = sum((each.result() for each in attacks), Counter[str]())
        peak = megabytes(server.process.pid, "VmHWM")
    said = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    print(f"| {label} | {peak:.0f} |", *(f"{1000 * wait:.0f} |" for wait in waits.values()), f"{said} |", flush=True)
    if not (is_within_bounds := peak < MOST_MEGABYTES and max(waits.values()) < LONGEST_WAIT_SECONDS):
        print(f"Out of bounds: {label}", file=sys.stderr)
    return is_within_bounds


def scales_well(fault: Fault) -> bool:
    def seconds_at(scale: float) -> float:
        send, rounds, before = fault(scale).sender(target), 0, cpu_seconds(server.process.pid)
        while (spent := cpu_seconds(server.process.pid) - before) < 1:
            send()
            rounds += 1
        return spent / rounds

    with target_server("--cache-policy=off") as (server, target):
        tenth, whole = seconds_at(0.1), seconds_at(1)
    print(f"| {name_of(fault)} | {1000 * tenth:,.1f} | {1000 * whole:,.1f} | {whole / tenth:.1f} |", flush=True)
    return whole < MOST_GROWTH * tenth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the kinds whose names have this in them, or `together`")
    parser.add_argument("--seconds", type=float, default=6, help="for each kind; all at once run ten times as long")
    arguments = parser.parse_args()
    chosen = [fault for fault in COSTLY + CROWDS if arguments.only in name_of(fault)]
    print("| Traffic | Peak MB | Longest /health, ms | Longest count, ms | Outcomes |\n" + "|---" * 5 + "|")
    passed = [endure(name_of(fault), [fault], arguments.seconds) for fault in chosen]
    if arguments.only in "together":
        passed.append(endure("all together", COSTLY + CROWDS, 10 * arguments.seconds))
    print("\n| Request | CPU ms at a tenth | At full size | Times as much |\n" + "|---" * 4 + "|")
    passed += [scales_well(fault) for fault in chosen if fault in COSTLY]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
