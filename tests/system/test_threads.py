import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import specinit as si
from specinit import _native
from specinit.preprocess import Clip
from support import assert_matches, assert_top_eigenpairs, definition, run_python

A, y, x = si.sample(si.models.PhaseRetrieval(), 700, 3000, seed=0)


@pytest.mark.parametrize("threads", [1, 3, 64])
@pytest.mark.parametrize(("m", "n"), [(2, 700), (40, 700), (3000, 50), (3000, 700)])
def test_any_number_of_threads(threads, m, n):
    D = definition(A[:m, :n], Clip(3)(y[:m]))
    with threadpool_limits(threads, "openmp"):
        assert _native.core.max_threads() == threads
        assert_matches(si.data_matrix(A[:m, :n], y[:m], Clip(3)), D)
        assert_top_eigenpairs(si.estimate(A[:m, :n], y[:m], Clip(3), solver="lanczos"), D, 1e-6)


def test_the_environment_sets_threads_and_instruction_set():
    output = run_python(
        "import specinit; specinit.show_config()", OMP_NUM_THREADS="3", SPECINIT_ISA="baseline"
    )
    assert "threads: 3\n" in output
    assert "instruction set: baseline" in output
    assert "BLAS: " in output
    with pytest.raises(ImportError, match="SPECINIT_ISA is 'mmx'"):
        _native.select("mmx")


def test_several_python_threads_at_once():
    holed = np.where(np.abs(A[:200, :200]) < 0.3, np.outer(x[:200], x[200:400]), np.nan)
    calls = [
        lambda: si.estimate(A, y, Clip(3)).vector,
        lambda: si.data_matrix(A, y, Clip(3)),
        lambda: si.phase_retrieval(A, y).x,
        lambda: si.matrix_completion(holed, 1).left,
        lambda: si.simulate(si.models.Poisson(), Clip(3), n=300, alpha=3, trials=4).rho,
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(5) as pool:
        found = list(pool.map(lambda call: call(), calls * 2))
    assert all(map(np.array_equal, found, expected * 2))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pools_after_a_threaded_call(method):
    expected = si.estimate(A, y, Clip(3))
    with multiprocessing.get_context(method).Pool(2) as pool:
        for found in pool.starmap_async(si.estimate, [(A, y, Clip(3))] * 2).get(timeout=60):
            assert si.distance(found.vector, expected.vector) < 1e-6
