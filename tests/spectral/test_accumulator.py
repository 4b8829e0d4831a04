import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import specinit as si
from specinit.preprocess import Identity, Truncate
from support import DTYPES, assert_matches, assert_top_eigenpairs, definition, normal

A, z = normal(np.random.default_rng(0), (3001, 23)), normal(np.random.default_rng(1), 3001)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("batches", [1, 2, 7, 200])
def test_streaming_matches_the_definition(dtype, batches):
    rows = normal(np.random.default_rng(2), A.shape, dtype)
    total = si.Accumulator(23, Identity(), dtype=dtype)
    for part in np.array_split(np.arange(3001), batches):
        total.update(rows[part], z[part])
    assert total.count == 3001
    assert total.matrix().dtype == dtype
    assert_matches(total.matrix(), definition(rows, z), dtype)


@pytest.mark.parametrize("solver", ["auto", "lanczos", "power"])
def test_estimate(solver):
    total = (
        si.Accumulator(23, Identity()).update(A[:5], z[:5]).update(sparse.csr_array(A[5:]), z[5:])
    )
    assert_top_eigenpairs(total.estimate(k=2, solver=solver), definition(A, z), 1e-6)


def test_a_reused_buffer_does_not_change_what_was_added():
    total, buffer = si.Accumulator(23, Identity()), A[:4].copy()
    total.update(buffer, z[:4])
    buffer[:] = 0
    assert_matches(total.matrix(), definition(A[:4], z[:4]))


def test_no_drift_over_a_hundred_million_single_precision_rows():
    rows, total = (
        np.full((10**7, 2), [0.1, 1.1], "float32"),
        si.Accumulator(2, Identity(), dtype="float32"),
    )
    weights = np.full(10**7, 0.7)
    for _ in range(10):
        total.update(rows, weights)
    assert_matches(total.matrix(), definition(rows[:1], [0.7]), "float32")


def test_merging_and_pickling():
    first, second = (si.Accumulator(23, Truncate(1)) for _ in range(2))
    first.update(A[:100], z[:100])
    second.update(A[100:], z[100:])
    twin = copy.copy(first)
    first.merge(pickle.loads(pickle.dumps(second)))
    assert (first.count, second.count, twin.count) == (3001, 2901, 100)
    assert_matches(first.matrix(), definition(A, Truncate(1)(z)))
    assert_matches(twin.matrix(), definition(A[:100], Truncate(1)(z[:100])))


def test_only_like_accumulators_merge():
    total = si.Accumulator(23, Truncate(1)).update(A, z)
    total.merge(si.Accumulator(23, lambda y: y * (y < 1)))
    for other in (
        si.Accumulator(23, Truncate(2)),
        si.Accumulator(23, np.abs),
        si.Accumulator(5, Truncate(1)),
    ):
        with pytest.raises(ValueError, match="other has"):
            total.merge(other)


@pytest.mark.parametrize("rows", [10, 3001])
def test_a_failed_update_changes_nothing(rows):
    total = si.Accumulator(23, Identity()).update(A[:50], z[:50])
    bad = A[:rows].copy()
    bad[-1, -1] = np.nan
    for batch in (bad, A[:rows, :5], A[:rows] * 1j, A[:rows] * 1e200):
        with pytest.raises((ValueError, TypeError), match=r"^A "):
            total.update(batch, z[:rows])
    assert total.count == 50
    assert_matches(total.matrix(), definition(A[:50], z[:50]))


def test_empty_and_weightless_batches_are_counted():
    total = si.Accumulator(23, Identity())
    with pytest.raises(ValueError, match="no rows"):
        total.update(A[:0], z[:0]).estimate()
    with pytest.raises(ValueError, match="zero for all 7"):
        total.update(A[:7], np.zeros(7)).estimate()
    assert_matches(total.update(A[:7], z[:7]).matrix(), definition(A[:7], z[:7]) / 2)


def test_a_T_that_depends_on_its_batch_is_refused():
    with pytest.raises(ValueError, match="not elementwise"):
        si.Accumulator(23, lambda y: y / y.mean()).update(A, z)


def test_several_threads_may_share_one():
    total = si.Accumulator(23, Identity())
    parts = [slice(0, 1500), *(slice(i, i + 19) for i in range(1500, 3001, 19))] * 5
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda part: total.update(A[part], z[part]), parts))
    assert total.count == 5 * 3001
    assert_matches(total.matrix(), definition(A, z))


def test_accumulators_with_the_optimal_T_merge():
    total = si.Accumulator(23, si.preprocess.optimal(si.models.PhaseRetrieval())).update(A, z * z)
    assert total.merge(pickle.loads(pickle.dumps(total))).count == 6002


@pytest.mark.parametrize("unit", [1e-20, 1e25])
def test_a_batch_in_other_units_does_not_spoil_the_rest(unit):
    rows = A.astype("float32")
    rows[:2] *= np.float32(unit)
    total = si.Accumulator(23, Identity(), dtype="float32").update(rows[100:], z[100:])
    D = total.update(rows[:100], z[:100]).matrix()
    assert D.dtype == ("float32" if unit < 1 else "float64")
    assert_matches(D, definition(rows, z), "float32")


def test_a_batch_that_would_overflow_the_total_is_refused():
    total = si.Accumulator(1, Identity()).update([[9e153]], [1])
    for add in (lambda: total.update([[1.1e154]], [1]), lambda: total.merge(total)):
        with pytest.raises(ValueError, match="overflow"):
            add()
    assert (total.count, total.matrix()[0, 0]) == (1, pytest.approx(8.1e307))


@pytest.mark.parametrize(
    "other", [lambda y: np.minimum(y, 2.5), lambda y: np.where(abs(y - 1) < 0.1, 0, y)]
)
def test_functions_that_differ_only_on_later_rows_do_not_merge(other):
    first, second = si.Accumulator(23, lambda y: y), si.Accumulator(23, other)
    for rows in np.array_split(np.argsort(z), 300):
        first.update(A[rows], z[rows])
    with pytest.raises(ValueError, match="same T"):
        first.merge(second.update(A[:9], -np.abs(z[:9])))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_batches_wait_as_they_are(monkeypatch, dtype, form):
    rng = np.random.default_rng(0)
    A, y = normal(rng, (9000, 300), dtype) * (rng.random((9000, 300)) < 0.05), rng.random(9000)
    monkeypatch.setattr(form, "toarray", None)
    total = si.Accumulator(300, np.sqrt, dtype=dtype).update(A[:100], y[:100])
    for first in range(100, 9000, 100):
        batch, values = form(A[first : first + 100]), y[first : first + 100].copy()
        total.update(batch, values)
        batch.data[:], values[:] = 0, 0  # a reader may reuse its buffers
        assert total.count == first + 100
    with pytest.raises(ValueError, match="NaN"):
        total.update(form(A[:5] * np.where(A[:5], np.nan, 0)), y[:5])
    assert_matches(total.matrix(), definition(A, np.sqrt(y)), dtype)
