"""The timing method: contenders alternate, rest in between, and report their medians."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REST_SECONDS = 0.25  # idle thread pools spin for this long and would slow the next contender
ROUNDS = 5


@dataclass
class Timing:
    seconds: float
    answer: Any


def race(contenders: dict[str, Callable[[], Any]], rounds: int = ROUNDS) -> dict[str, Timing]:
    """Median seconds for each call. Short calls are repeated for about 50 ms at a time."""
    answers, warm = {}, {}
    for name, call in contenders.items():
        start = time.perf_counter()
        answers[name] = call()
        warm[name] = time.perf_counter() - start
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            if warm[name] > 1 and len(samples[name]) >= (1 if warm[name] > 5 else 2):
                continue
            time.sleep(REST_SECONDS)
            if warm[name] < 0.6:
                call()  # a virtual machine may have given its freed memory back during the rest
            calls, begin = [], time.perf_counter()
            while not calls or time.perf_counter() - begin < 0.05:
                start = time.perf_counter()
                call()
                calls.append(time.perf_counter() - start)
            samples[name].append(statistics.median(calls))
    return {
        name: Timing(statistics.median(samples[name] or [warm[name]]), answers[name])
        for name in contenders
    }


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def versus(seconds: float, ours: float) -> str:
    """An opponent's time, and how many times faster we are."""
    ratio = seconds / ours
    return f"{duration(seconds)} ({ratio:.{0 if ratio >= 20 else 1 if ratio >= 3 else 2}f}x)"


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def check(condition: Any, what: str) -> None:
    if not condition:
        raise AssertionError(f"Wrong answer: {what}")


def measure_in_child(setup: str, call: str) -> tuple[float, float, float]:
    """Seconds for `call` in a new process, its peak MB, and the rise of that peak over `setup`.

    If `call` sets `units`, the seconds are divided by it.
    """
    script = f"""
import time, numpy as np, scipy.linalg, specinit as si
from specinit import models, preprocess
def status(key):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if key in line) / 1024
{setup}
open("/proc/self/clear_refs", "w").write("5")
units, before, start = 1, status("VmRSS"), time.perf_counter()
{call}
print((time.perf_counter() - start) / units, status("VmHWM"), status("VmHWM") - before)
"""
    command, here = [sys.executable, "-c", script], Path(__file__).parent
    output = subprocess.run(command, cwd=here, stdout=subprocess.PIPE, check=True)
    seconds, peak, rise = map(float, output.stdout.split()[-3:])
    return seconds, peak, rise
