"""Interrupts, memory caps and leaks, each in a process of its own."""

import pytest

from support import run_python

SETUP = """
import os, resource, signal, time, numpy as np, scipy.linalg, specinit as si
model, T = si.models.PhaseRetrieval(), si.preprocess.Clip(3)
"""
# Each of these would run for far longer than the test waits.
HUGE = "si.GaussianDesign(10**6, 10**6, seed=0), np.linspace(1, 2, 10**6)"
WIDE = "np.broadcast_to(np.ones(5000), (10**7, 5000)), np.ones(10**7)"
ENDLESS_CALLS = [
    f"si.estimate({HUGE}, T)",
    f"si.estimate({HUGE}, T, solver='power')",
    f"si.data_matrix({WIDE}, T)",
    f"si.phase_retrieval({HUGE})",
    f"si.quadratic_sensing({HUGE}, 2)",
    f"si.matrix_sensing({HUGE}, 2, shape=(1000, 1000))",
    "si.GaussianDesign(10**6, 10**6, seed=0) @ np.ones(10**6)",
    "si.sample(model, 10**6, 10**6, lazy=True)",
    "si.simulate(model, T, n=200_000, alpha=3, trials=5000)",
    "si.simulate(model, T, n=500_000, alpha=3, method='explicit')",
    "si.matrix_completion(np.random.default_rng(0).random((1500, 1500)), 300)",
    f"si.Accumulator(5000, T).update({WIDE})",
]


# Python runs signal handlers only where the package lets it, so a frequent alarm finds the longest
# wait. It is counted in the thread's own processor time, which a busy machine does not stretch.
ALARMS = """
moments = [time.thread_time()]
def on_alarm(*_):
    moments.append(time.thread_time())
    if time.monotonic() > ctrl_c_at:
        signal.setitimer(signal.ITIMER_REAL, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, on_alarm)
signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
"""


@pytest.mark.parametrize("call", ENDLESS_CALLS)
def test_ctrl_c_ends_a_long_call_within_a_second(call):
    script = f"""{SETUP}
ctrl_c_at = time.monotonic() + 0.6
{ALARMS}
try:
    {call}
except KeyboardInterrupt:
    print(np.diff([*moments, time.thread_time()]).max())
"""
    assert float(run_python(script, timeout=60)) < 1


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_every_step_of_finding_all_eigenvectors_answers_ctrl_c(solver):
    script = f"""{SETUP}
A, y, _ = si.sample(model, 1500, 3000, seed=0)
ctrl_c_at = np.inf
{ALARMS}
found = si.estimate(A, y, T, k=1500, solver="{solver}")
signal.setitimer(signal.ITIMER_REAL, 0)
assert np.allclose(found.values[::-1], np.linalg.eigvalsh(si.data_matrix(A, y, T)))
print(np.diff(moments).max())
"""
    assert float(run_python(script)) < 1


def test_ctrl_c_leaves_an_accumulator_intact():
    script = f"""{SETUP}
total = si.Accumulator(5000, T).update(np.ones((1, 5000)), [2])
ctrl_c_at = time.monotonic() + 0.6
{ALARMS}
try:
    total.update({WIDE})
except KeyboardInterrupt:
    print(total.count, total.matrix().max().round(9))
"""
    assert run_python(script, timeout=60) == "1 2.0\n"


def test_impossible_sizes_are_refused_under_a_memory_cap():
    script = f"""{SETUP}
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
wide = si.GaussianDesign(50_000, 40_000, seed=0), np.ones(50_000), T
for call in (
    lambda: si.data_matrix(*wide),
    lambda: si.estimate(*wide, whiten=True),
    lambda: si.estimate(*wide, k=20_000),
    lambda: si.Accumulator(40_000, T),
    lambda: si.standard_normal(10**9, seed=0),
    lambda: si.sample(model, 40_000, 50_000),
    lambda: si.simulate(model, T, n=10**8, alpha=4),
    lambda: si.matrix_completion(([1.0], ([0], [0])), shape=(10**10, 10**10)),
):
    try:
        call()
    except MemoryError as error:
        print(error)
"""
    lines = run_python(script).splitlines()
    assert len(lines) == 8
    assert all("but the limit here is 4.3 GB. " in line for line in lines)


def test_ten_thousand_calls_leak_nothing():
    script = f"""{SETUP}
import gc, sys
A, y, _ = si.sample(model, 40, 200, seed=0)
holed, total = np.where(A[:40] < 0.5, 1.0, np.nan), si.Accumulator(40, T)

def calls(rounds):
    for round in range(rounds):
        si.estimate(A, y, T), si.estimate(A, y, T, solver="lanczos"), si.data_matrix(A, y, T)
        total.update(A, y), si.standard_normal(1000, seed=round)
        if round % 20 == 0:
            si.phase_retrieval(A, y), si.matrix_completion(holed, 1)
            si.simulate(model, T, n=50, alpha=3, trials=1)
    gc.collect()
    return np.array([resource.getrusage(0).ru_maxrss, sys.getallocatedblocks(), sys.getrefcount(A)])

before = calls(300)
print(*calls(2000) / before)
"""
    assert all(float(growth) < 1.02 for growth in run_python(script).split())
