"""Many signals, from wherever users keep them."""

import tracemalloc

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

import specinit as si
from specinit.recovery.phase import plan
from support import column_errors, run_python, speckle

A, LIGHT, X = speckle("phase", 24, 6, 600)
Y = np.random.default_rng(0).poisson(LIGHT).astype(np.uint16)
Y[3, 500] = 60_000


@pytest.fixture(scope="module")
def expected():
    found = si.phase_retrieval(A, Y)
    assert column_errors(found.x, X).max() < 0.15 and found.outliers[3, 500]
    return found


def assert_same(found, expected):
    np.testing.assert_allclose(found.x, expected.x, atol=1e-3)
    np.testing.assert_array_equal(found.outliers, expected.outliers)
    np.testing.assert_array_equal(found.status, expected.status)


def in_hdf5(folder, **options):
    return h5py.File(folder / "y.h5", "w").create_dataset("y", data=Y, **options)


def in_memmap(folder):
    np.save(folder / "y.npy", Y)
    return np.load(folder / "y.npy", mmap_mode="r")


FORMS = {
    "memmap": in_memmap,
    "hdf5": in_hdf5,
    "hdf5 frames": lambda folder: in_hdf5(folder, chunks=(1, 600), compression="gzip"),
    "zarr": lambda folder: zarr.array(Y, chunks=(50, 70)),
    "dask": lambda folder: da.from_array(Y, chunks=(50, 70)),
    "dask frames": lambda folder: da.from_array(Y, chunks=(1, 600)),
    "dask selection": lambda folder: (y := da.from_array(Y, (-1, 70)))[:, y.max(axis=0) > 0],
    "xarray": lambda folder: xr.DataArray(Y, dims=("pattern", "pixel")),
    "frame": lambda folder: pd.DataFrame(Y),
    "lists": lambda folder: Y.tolist(),
    "fortran": lambda folder: np.asfortranarray(Y, ">f8"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_container_gives_the_same_result(expected, tmp_path, form):
    assert_same(si.phase_retrieval(A, form(tmp_path)), expected)


def test_y_is_left_as_it_was():
    given = np.asfortranarray(Y, float)
    si.phase_retrieval(A, given)
    np.testing.assert_array_equal(given, Y)


@pytest.mark.parametrize("form", [np.asarray, zarr.array, da.from_array])
@pytest.mark.parametrize("camera", [(20, 30), (2, 300), (1, 600), (600, 1), (3, 4, 50)])
@pytest.mark.parametrize("layer", [100, 4096])
def test_a_stack_of_frames_keeps_its_shape(monkeypatch, form, camera, layer):
    monkeypatch.setattr(si._tuning, "MOST_LAYER", layer)
    found = si.phase_retrieval(A, form(Y.reshape(-1, *camera)))
    assert found.x.shape == (24, *camera) and found.status.shape == found.residual.shape == camera
    assert column_errors(found.x.reshape(24, -1), X).max() < 0.15
    assert found.outliers.reshape(Y.shape)[3, 500]


def test_rows_are_matched_by_label(expected):
    names = [f"pattern {i}" for i in range(len(A))]
    found = si.phase_retrieval(pd.DataFrame(A, names), pd.DataFrame(Y, names)[::-1])
    np.testing.assert_allclose(found.x, expected.x, atol=1e-3)
    np.testing.assert_array_equal(found.outliers, expected.outliers[::-1])


def test_a_dask_y_stays_on_the_workers(expected):
    def only_on_a_worker(chunk):
        from distributed import get_worker

        get_worker()
        return chunk

    remote = da.from_array(Y, chunks=(-1, 100)).map_blocks(only_on_a_worker, meta=Y[:0, :0])
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ):
        assert_same(si.phase_retrieval(A, remote), expected)


def test_results_repeat_on_any_number_of_threads(expected):
    before = threadpool_info()
    for threads in 1, 3:
        with threadpool_limits(threads, "openmp"):
            assert_same(si.phase_retrieval(A, Y), expected)
    assert threadpool_info() == before
    assert not np.allclose(si.phase_retrieval(A, Y, seed=1).x, expected.x)


@pytest.mark.parametrize("method", ["auto", "wirtinger_flow"])
def test_the_plan_is_made_once(monkeypatch, method):
    made, make = [], plan.PhasePlan
    monkeypatch.setattr(plan, "PhasePlan", lambda *a, **k: made.append(1) or make(*a, **k))
    si.phase_retrieval(A, Y[:, :10], method=method)
    assert len(made) == 1


@pytest.mark.parametrize("form", [np.asarray, lambda y: da.from_array(y, (-1, 1, -1))])
def test_working_memory_does_not_grow_with_the_signals(form):
    def beyond_the_result(count):
        y = form(np.broadcast_to(Y[:, None, :500], (len(Y), count // 500, 500)))
        tracemalloc.start()
        found = si.phase_retrieval(A, y)
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert found.status.size == count
        return peak - held

    # The threads' peaks may or may not coincide.
    assert beyond_the_result(20_000) < 2.2 * beyond_the_result(2000)


@pytest.mark.parametrize("form", [np.asarray, da.from_array])
def test_the_progress_bar_counts_signals(capsys, form):
    si.phase_retrieval(A, form(Y), progress=True)
    assert "/600" in capsys.readouterr().err


def test_ctrl_c_stops_every_block():
    code = """
import os, signal, threading, numpy as np, specinit as si
A, y, _ = si.sample(si.models.PhaseRetrieval(field="complex"), n=100, m=400, seed=0)
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    si.phase_retrieval(A, np.broadcast_to(y[::-1, None], (400, 100_000)))
except KeyboardInterrupt:
    print("stopped", [thread.name for thread in threading.enumerate() if "Pool" in thread.name])
"""
    assert "stopped []" in run_python(code)


@pytest.mark.parametrize(
    ("y", "options", "error", "words"),
    [
        (Y.T, {}, ValueError, "signals last"),
        (Y[1:], {}, ValueError, "144 rows"),
        (Y[:, :0], {}, ValueError, "y has shape"),
        (Y * 1j, {}, TypeError, "complex"),
        (Y, {"callback": print}, ValueError, "one signal"),
        (Y, {"x0": X[:, :5]}, ValueError, "x0 has shape"),
        (Y, {"x0": X * np.nan}, ValueError, "finite"),
        (Y, {"x0": X, "real": True}, TypeError, "x0 is complex"),
        (Y, {"saturation": -1}, ValueError, "saturation"),
        (np.broadcast_to(Y[:, :1], (144, 10**12)), {}, MemoryError, "part of them"),
    ],
)
def test_bad_input_names_the_cause(y, options, error, words):
    with pytest.raises(error, match=words):
        si.phase_retrieval(A, y, **options)


def test_one_column_is_one_signal():
    assert si.phase_retrieval(A, LIGHT[:, :1]).status == "solved"
    assert si.phase_retrieval(A, LIGHT[:, :1, None]).status.tolist() == [["solved"]]


def test_named_axes_are_not_taken_the_wrong_way_round():
    patterns = xr.DataArray(A, dims=("pattern", "mode"))
    with pytest.raises(ValueError, match="signals last"):
        si.phase_retrieval(patterns, xr.DataArray(Y[:, : len(A)].T, dims=("pixel", "pattern")))
