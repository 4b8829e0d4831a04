"""Each kernel as a share of what the machine can do."""

import ctypes
import os
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import specinit as si
from specinit import _native
from specinit.operators import as_operator
from timing import row, table

HERE = Path(__file__).parent
FLAGS = {"avx512": "-march=x86-64-v4", "avx2": "-march=x86-64-v3"}


def probes() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        target = f"{folder}/machine.so"
        command = [
            os.environ.get("CXX", "c++"),
            "-std=c++17",
            "-O3",
            "-fopenmp",
            "-shared",
            "-fPIC",
        ]
        command += [FLAGS.get(_native.instruction_set, "-O3"), f"-I{HERE.parent / 'cpp'}"]
        subprocess.run([*command, str(HERE / "machine.cpp"), "-o", target], check=True)
        library = ctypes.CDLL(target)
    library.multiply_adds.restype = ctypes.c_double
    return library


def least_seconds(call: Callable[[], Any]) -> float:
    """Limits are compared at their best, since other tenants of a machine only ever slow it."""
    return min(timeit.repeat(call, number=1, repeat=12))


def limits() -> None:
    library, data = probes(), np.ones(2**26)
    arithmetic = partial(library.multiply_adds, ctypes.c_long(10**7))
    peak = 2 * arithmetic() / least_seconds(arithmetic) / 1e9
    reading = partial(library.read_all, ctypes.c_void_p(data.ctypes.data), ctypes.c_long(data.size))
    bandwidth = max(data.nbytes / least_seconds(partial(reading, n)) for n in (1, 2, 4)) / 1e9
    table(
        f"Limits: {peak:.0f} float64 GFLOP/s, and {bandwidth:.0f} GB/s of reads",
        "Kernel",
        "Rate",
        "Share",
    )

    def report(label: str, rate: float, limit: float, unit: str) -> None:
        row(label, f"{rate:.0f} {unit}", f"{rate / limit:.0%}")

    for dtype, m, n in [
        ("d", 2_000_003, 31),
        ("d", 200_003, 301),
        ("d", 30_011, 2051),
        ("f", 60_013, 2051),
        ("D", 30_011, 1013),
    ]:
        A = si.standard_normal((m, n), seed=0, dtype=dtype)
        operator, z, label = as_operator(A), np.linspace(-1, 2, m), f"{m} x {n} {A.dtype}"
        flops = m * n * (n + 1) * (4 if dtype == "D" else 1) / 1e9
        limit = peak * (2 if dtype == "f" else 1)
        report(
            f"accumulation, {label}",
            flops / least_seconds(partial(operator.weighted_sum, z)),
            limit,
            "GFLOP/s",
        )
        V = si.standard_normal((2, n), seed=1, dtype=operator.signal_dtype)
        seconds = least_seconds(partial(operator.product, z, V))
        report(f"product with 2 vectors, {label}", A.nbytes / seconds / 1e9, bandwidth, "GB/s")
    out = data.view("float32")
    seconds = least_seconds(partial(si.standard_normal, out.shape, seed=0, out=out))
    report("float32 samples, written", out.nbytes / seconds / 1e9, bandwidth, "GB/s")
