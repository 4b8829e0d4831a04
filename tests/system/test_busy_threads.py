"""A fork or an exit while another thread is at work in the package."""

import pytest

from support import run_python

BUSY = """
import os, signal, threading, time, warnings, numpy as np, scipy.linalg, specinit as si
warnings.simplefilter("ignore", DeprecationWarning)
model, T = si.models.PhaseRetrieval(), si.preprocess.Clip(3)
A, y, x = si.sample(model, 600, 1800, seed=0)
total, masks = si.Accumulator(600, T), si.standard_normal((4, 300, 300), seed=0)
done, stop = threading.Event(), threading.Event()

def work():
    {call}

def keep_working():
    while not stop.is_set():
        work()
        done.set()

thread = threading.Thread(target=keep_working, daemon=True)
thread.start()
done.wait()
time.sleep(0.05)
"""
FORKS = """
for _ in range(6):
    if not (child := os.fork()):
        signal.alarm(30)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
stop.set()
thread.join()
"""


@pytest.mark.parametrize(
    "call",
    [
        "total.update(A[:900], y[:900])",
        "si.data_matrix(A, y, T)",
        "si.estimate(A, y, T, solver='lanczos')",
        "si.phase_retrieval(A, y)",
        "si.standard_normal(10**7, seed=0)",
    ],
)
def test_exit(call):
    assert run_python(BUSY.format(call=call) + "print('leaving')") == "leaving\n"


@pytest.mark.parametrize(
    "call",
    [
        "total.update(A[:900], y[:900]).matrix()",
        "si.CodedDiffraction(masks).adjoint(masks)",
        "si.theory.weak_threshold(si.models.SingleIndex(np.cos))",
    ],
)
def test_fork(call):
    assert run_python(BUSY.format(call=call) + FORKS + "print('forked')") == "forked\n"
