"""Containers, remote workers, OpenMP's settings and partial builds."""

import io
import math
import os
import shutil
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import specinit as si
from specinit import _native
from specinit._base import memory
from support import run_python

MODEL, T = si.models.PhaseRetrieval(), si.preprocess.Clip(3)
UNLIMITED_IN_VERSION_1 = 2**63 - 4096


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/\n", {"memory.max": 5000}, 5000),
        ("0::/job/step\n", {"job/memory.max": 5000, "job/step/memory.max": "max"}, 5000),
        ("0::/job\n", {"job/memory.max": "max", "other/memory.max": 1}, math.inf),
        ("4:memory:/docker/abc\n1:cpu:/\n", {"memory/memory.limit_in_bytes": 5000}, 5000),
        (
            "4:memory:/job\n0::/\n",
            {
                "memory/memory.limit_in_bytes": UNLIMITED_IN_VERSION_1,
                "memory/job/memory.limit_in_bytes": 5000,
            },
            5000,
        ),
        (None, {}, math.inf),
    ],
)
def test_a_containers_limit_is_read(tmp_path, groups, files, expected):
    for name, text in {"cgroup": groups, **files}.items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n".replace("\n\n", "\n"))
    assert memory.cgroup_limit(str(tmp_path / "cgroup"), str(tmp_path)) == expected


def test_a_containers_limit_refuses_a_request():
    script = """
    import specinit as si
    si._base.memory.cgroup_limit = lambda: 5e8
    try:
        si.Accumulator(10_000, abs)
    except MemoryError as error:
        print(error)
    """
    assert "the limit here is 0.5 GB" in run_python(script)


def test_remote_trials_keep_to_the_memory_of_their_worker(monkeypatch):
    def simulate(client_bytes, worker_bytes):
        class Remote(ThreadPoolExecutor):
            def submit(self, *task):
                monkeypatch.setattr(memory, "_machine_limit", lambda: worker_bytes)
                return super().submit(*task)

        monkeypatch.setattr(memory, "_machine_limit", lambda: client_bytes)
        with Remote(1) as worker:
            return si.simulate(MODEL, T, n=20_000, alpha=4, trials=1, executor=worker)

    assert simulate(client_bytes=2e6, worker_bytes=1e10).rho[0, 0] > 0.4
    for worker_bytes in (2e6, 5e6):  # too little for the rows, and then for the Lanczos vectors
        with pytest.raises(MemoryError, match="A trial"):
            simulate(client_bytes=1e10, worker_bytes=worker_bytes)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="threads cannot be pinned here")
def test_omp_proc_bind_does_not_pin_python_threads_to_one_core():
    script = """
    import os, threading, numpy as np
    allowed = os.sched_getaffinity(0)
    import specinit as si
    seen = [os.sched_getaffinity(0)]

    def T(y):
        if threading.current_thread().name.startswith("ThreadPool"):
            seen.append(os.sched_getaffinity(0))
        return np.minimum(y, 3)

    def work():
        si.standard_normal(10**6, seed=0)  # pins this thread
        si.simulate(si.models.PhaseRetrieval(), T, n=100, alpha=3, trials=8)

    thread = threading.Thread(target=work)
    thread.start(), thread.join()
    print(len(seen), all(cores == allowed for cores in seen))
    """
    assert run_python(script, OMP_PROC_BIND="true", OMP_NUM_THREADS="2") == "9 True\n"
    # With threads to spare for each trial, they run one after another, in a single team.
    assert run_python(script, OMP_PROC_BIND="true", OMP_NUM_THREADS="16") == "1 True\n"


def test_the_spin_is_shortened_in_either_openmp_runtime():
    script = """
    import os, tempfile
    with tempfile.TemporaryFile("w+") as report:
        os.dup2(report.fileno(), 2)
        import specinit
        report.seek(0)
        print(report.read().replace(" ", ""), {"GOMP_SPINCOUNT", "KMP_BLOCKTIME"} & set(os.environ))
    """
    settings = run_python(script, OMP_DISPLAY_ENV="verbose")
    assert "GOMP_SPINCOUNT='2000'" in settings or "KMP_BLOCKTIME='1" in settings
    assert settings.endswith("set()\n")


def test_a_build_with_the_baseline_alone(tmp_path):
    copy, built = tmp_path / "specinit", Path(_native.core.__file__).parents[1]
    unwanted = shutil.ignore_patterns("avx*", "baseline", "__pycache__")
    shutil.copytree(Path(si.__file__).parent, copy, ignore=unwanted)
    shutil.copytree(built / "baseline", copy / "_native/baseline")
    script = f"""
    import sys
    sys.path.insert(0, "{tmp_path}")
    sys.meta_path[:] = [finder for finder in sys.meta_path if "Scikit" not in repr(finder)]
    import specinit
    print(specinit._native.SUPPORTED, specinit.standard_normal(3, seed=0).shape)
    """
    assert run_python(script, SPECINIT_ISA="") == "['baseline'] (3,)\n"


def closed_file():
    with io.StringIO() as file:
        return file


@pytest.mark.parametrize("stderr", [None, types.SimpleNamespace(write=len), closed_file()])
def test_anything_may_stand_in_for_stderr(monkeypatch, stderr):
    monkeypatch.setattr(sys, "stderr", stderr)
    assert si.simulate(MODEL, T, n=20, alpha=3, trials=1).rho.shape == (1, 1)
