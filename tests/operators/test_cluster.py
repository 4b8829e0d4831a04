import os
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import specinit as si
from specinit.preprocess import Truncate
from support import assert_matches, assert_top_eigenpairs, definition

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
A, y, x = si.sample(si.models.PhaseRetrieval(field="complex"), 45, 2003, seed=0)
D = definition(A, Truncate(3)(y))


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("chunks", [(100, 45), (700, 13), ((1, 0, 2000, 2), (44, 1)), -1])
def test_any_chunking(client, chunks):
    assert_matches(si.data_matrix(da.from_array(A, chunks), da.from_array(y, 333), Truncate(3)), D)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_estimate_never_gathers_A(client, solver):
    def on_workers_only(block, client_pid=os.getpid()):  # noqa: B008
        assert os.getpid() != client_pid
        return block

    remote = da.from_array(A, (600, -1)).map_blocks(on_workers_only, meta=A[:0, :0])
    found = si.estimate(remote, y, Truncate(3), solver=solver)
    assert_top_eigenpairs(found, D, 1e-6)
    assert (found.passes == 1) == (solver == "auto")


def test_without_a_cluster():
    with da.core.config.set(scheduler="threads"):
        assert si.distance(si.phase_retrieval(da.from_array(A, (900, 20)), y).x, x) < 1e-6


def test_simulate_returns_what_a_local_run_does(client):
    problem = si.models.PhaseRetrieval(), lambda y: np.minimum(y, 3)
    local = si.simulate(*problem, n=200, alpha=[2, 5], trials=5)
    for executor in (client, client.get_executor()):
        remote = si.simulate(*problem, n=200, alpha=[2, 5], trials=5, executor=executor)
        assert np.array_equal(remote.rho, local.rho)


def test_a_worker_may_die_in_mid_run(client, tmp_path):
    def dies_once(block, block_id=None, marker=str(tmp_path / "died")):
        time.sleep(0.02)
        if block_id[0] == 7 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return block

    remote = da.from_array(A, (100, -1)).map_blocks(dies_once, meta=A[:0, :0])
    assert_matches(si.data_matrix(remote, y, Truncate(3)), D)
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2, timeout=60)
