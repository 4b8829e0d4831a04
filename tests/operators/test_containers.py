"""Data as users hold them: labelled, masked, wrapped, or loaded from a file."""

import collections
import decimal
import io
import types

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xarray as xr
from scipy import sparse

import specinit as si
from specinit.preprocess import Identity
from support import assert_matches, definition, run_python

A, y, x = si.sample(si.models.PhaseRetrieval(), n=6, m=80, seed=0)
D, SHOTS, NAMES = definition(A, y), [f"shot{i}" for i in range(80)], list("abcdef")
SHUFFLE = np.random.default_rng(0).permutation(80)
GAP = np.array([[1, 2, 4], [2, 4, 8], [3, 6, np.nan]])


def streamed(A, y, T):
    return si.Accumulator(6, T).update(A, y).matrix()


def labelled(values, labels):
    dims = ("shot", "pixel")[: values.ndim]
    frame = pd.DataFrame(values, labels) if values.ndim == 2 else pd.Series(values, labels)
    return frame, xr.DataArray(values, {"shot": labels}, dims)


@pytest.mark.parametrize("labels", [SHOTS, np.arange(80) * 2, pd.date_range("2020", periods=80)])
def test_labelled_rows_are_matched_by_label(labels):
    shuffled = labelled(y[SHUFFLE], pd.Index(labels)[SHUFFLE])
    for rows in labelled(A, labels):
        for values in (
            *shuffled,
            shuffled[0].to_frame(),
            shuffled[0].to_frame().T,
            shuffled[1].expand_dims("t"),
        ):
            assert_matches(si.data_matrix(rows, values, Identity()), D)
            assert_matches(streamed(rows, values, Identity()), D)
        assert si.distance(si.phase_retrieval(rows, shuffled[0]).x, x) < 1e-6
        found = si.matrix_sensing(rows, pd.Series(A.sum(1), labels).iloc[SHUFFLE], 1, shape=(2, 3))
        assert found.to_dense() == pytest.approx(np.ones((2, 3)), abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        (SHOTS, [*SHOTS[1:], "other"]),
        (["a", "b"] * 40, ["b", "a"] * 40),
        (SHUFFLE, range(80)),
        (range(80), range(1, 81)),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(rows, values):
    with pytest.raises(ValueError, match="labels of y differ"):
        si.estimate(pd.DataFrame(A, rows), pd.Series(y, values), Identity())


@pytest.mark.parametrize(("rows", "values"), [(SHOTS, None), (None, SHOTS), ([7] * 80, [7] * 80)])
def test_position_serves_where_labels_say_nothing_else(rows, values):
    assert_matches(si.data_matrix(pd.DataFrame(A, rows), pd.Series(y, values), Identity()), D)


def test_a_transposed_A_is_named():
    square = xr.DataArray(A[:6].T, dims=("pixel", "shot"))
    with pytest.raises(ValueError, match=r"A.transpose\('shot'"):
        si.estimate(square, xr.DataArray(y[:6], dims="shot"), Identity())
    with pytest.raises(ValueError, match="looks transposed"):
        si.estimate(A.T, y, Identity())


@pytest.mark.parametrize(
    "table", [lambda a: pd.DataFrame(a, columns=NAMES), lambda a: pl.DataFrame(a, NAMES)]
)
def test_an_accumulator_matches_columns_by_label(table):
    turned = NAMES[2:] + NAMES[:2]
    total = si.Accumulator(6, Identity()).update(table(A[:20]), y[:20])
    total.update(table(A[20:50])[turned], y[20:50])
    total.merge(si.Accumulator(6, Identity()).update(table(A[50:])[turned], y[50:]))
    with pytest.raises(ValueError, match="columns of A differ"):
        total.update(pd.DataFrame(A, columns=list("abcdez")), y)
    assert_matches(total.matrix(), D)


def test_numbered_columns_and_fields_in_another_order():
    frame = pd.DataFrame(A)
    with pytest.raises(ValueError, match="columns of A differ"):
        si.Accumulator(6, Identity()).update(frame, y).update(frame.iloc[:, ::-1], y)
    total, named = si.Accumulator(6, Identity()).update(frame, y), frame.set_axis(NAMES, axis=1)
    for batch in (named, named.iloc[:, ::-1]):
        total.update(np.asarray(batch.to_records(index=False)), y)
    assert_matches(total.matrix(), D)


def test_other_labelled_arguments_are_matched():
    truth = pd.Series(x, NAMES)
    assert si.distance(truth[::-1], truth) == 0
    found = si.phase_retrieval(pd.DataFrame(A, columns=NAMES), y, x0=truth[::-1], max_iterations=0)
    assert si.distance(found.x, x) < 1e-6
    rows, cols = np.nonzero(~np.isnan(GAP))
    long = pd.DataFrame({"row": rows, "col": cols, "value": GAP[rows, cols]}, SHOTS[:8])
    found = si.matrix_completion((long.value[::-1], (long.row, long.col)), 1, shape=(3, 3))
    assert found.predict(2, 2) == pytest.approx(12, abs=1e-4)


def test_a_symmetric_table_with_its_columns_in_another_order():
    table = pd.DataFrame(np.outer(x, x), NAMES, NAMES)[NAMES[::-1]]
    assert_matches(si.matrix_completion(table, 1, symmetric=True).to_dense(), np.outer(x, x), "f")


class Source:
    """Read in slices, as a netCDF variable is, which masks its fill values."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, rows):
        return self.array[rows]

    def __array__(self, dtype=None, copy=None):
        return self.array


MASKING = {
    "source": Source,
    "dask": lambda a: da.from_array(a, 30, asarray=False),
    "queue": collections.deque,
    "nested": lambda a: [list(row) for row in a],
    "rows": lambda a: [a[0].tolist(), *a[1:]],
}


@pytest.mark.parametrize("container", MASKING)
def test_a_mask_is_never_dropped(container):
    wrap, rows, values = MASKING[container], np.ma.array(A), np.ma.array(y[:, None])
    assert_matches(si.data_matrix(wrap(rows), wrap(values), Identity()), D)
    rows[7, 3] = values[7] = np.ma.masked
    for call in (si.estimate, streamed, lambda *data: si.estimate(*data, progress=True)):
        with pytest.raises(ValueError, match="A has masked"):
            call(wrap(rows), y, Identity())
        with pytest.raises(ValueError, match="y has masked"):
            call(A, wrap(values), Identity())
    holed = wrap(np.ma.masked_equal(np.nan_to_num(GAP, nan=-999), -999))
    assert si.matrix_completion(holed, 1).predict(2, 2) == pytest.approx(12, abs=1e-4)


def boxed(value):
    box = np.empty((), object)
    box[()] = value
    return box


@pytest.mark.parametrize(
    "form",
    [
        lambda a: pl.DataFrame(a),
        lambda a: xr.DataArray(a),
        lambda a: xr.DataArray(da.from_array(a, 30)),
        lambda a: pd.Series(list(a)),
        lambda a: pd.DataFrame(a).astype(pd.SparseDtype(float, 0)),
        lambda a: pd.DataFrame(a).map(decimal.Decimal),
        lambda a: np.rec.fromarrays(a.T),
        lambda a: boxed(sparse.csr_array(a)),
        lambda a: sparse.lil_array(a),
        lambda a: sparse.coo_array(a),
    ],
)
def test_more_forms_of_A_and_y(form):
    for call in (si.data_matrix, streamed):
        assert_matches(call(form(A), form(y[:, None]), Identity()), D)


def test_complex_numbers_as_matlab_stores_them_in_hdf5():
    rows = np.tile(A + 1j * A[::-1], (200, 1))
    pairs, values = rows.view([("real", "f8"), ("imag", "f8")]), np.tile(y, 200)
    with h5py.File(io.BytesIO(), "w") as file:
        for given in (pairs, file.create_dataset("A", data=pairs)):
            assert_matches(si.data_matrix(given, values, Identity()), definition(rows, values))


def test_numbers_loaded_from_a_file():
    stored = io.BytesIO()
    scipy.io.savemat(stored, {"k": 2.0, "tol": 1e-8, "seed": 3, "shape": (2, 3), "t": 3})
    given = scipy.io.loadmat(stored)
    options = {name: given[name] for name in ("k", "tol", "seed")}
    found = si.estimate(A, y, si.preprocess.Clip(given["t"]), **options)
    assert found.values == pytest.approx(np.linalg.eigvalsh(definition(A, y.clip(0, 3)))[:-3:-1])
    assert si.matrix_sensing(A, A.sum(1), np.array(1), shape=given["shape"]).shape == (2, 3)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(GAP).assign(site="a"),
        pd.DataFrame(GAP).assign(site=pd.Timestamp("2020")),
        pl.DataFrame(GAP).with_columns(site=pl.lit("a")),
        pl.DataFrame(GAP).with_columns(site=pl.date(2020, 1, 1)),
        np.rec.fromarrays([GAP[0], ["a", "b", "c"]], names="value,site"),
    ],
)
def test_a_column_that_holds_no_numbers_is_named(table):
    for call in (si.matrix_completion, lambda rows: si.estimate(rows, y[:3], Identity())):
        with pytest.raises(TypeError, match="Column 'site'"):
            call(table)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(GAP).convert_dtypes().values,
        pd.DataFrame(GAP).astype(pd.SparseDtype(float)),
        pl.DataFrame(GAP).fill_nan(None),
        np.where(np.isnan(GAP), None, GAP).tolist(),
        sparse.coo_array(np.nan_to_num(GAP)).tobsr((1, 1)),
    ],
)
def test_each_marker_of_a_missing_entry(table):
    assert si.matrix_completion(table, 1).predict(2, 2) == pytest.approx(12, abs=1e-4)


def test_containers_that_blur_missing_and_zero_are_refused():
    entries = sparse.coo_array(np.pad(np.nan_to_num(GAP), (0, 1)))
    for table, word in [
        (entries.tobsr((2, 2)), "BSR"),
        (entries.todia(), "DIA"),
        (pd.DataFrame(entries.toarray()).astype(pd.SparseDtype(float, 0)), "sparse frame"),
    ]:
        with pytest.raises(ValueError, match=word):
            si.matrix_completion(table)
    with pytest.raises(ValueError, match="sparse frame"):
        si.estimate(pd.DataFrame(GAP).astype(pd.SparseDtype(float)), y[:3], Identity())


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ("A.npy", "Load the file"),
        ({"A": A}, r"keys begin \['A'\]"),
        (iter(A), "Accumulator"),
        (pl.DataFrame(A).lazy(), r"A.collect\(\)"),
        ([sparse.csr_array(A)] * 2, "vstack"),
    ],
)
def test_what_is_not_yet_an_array_is_told_the_way_out(given, remedy):
    with pytest.raises(TypeError, match=remedy):
        si.estimate(given, y, Identity())


def test_sensing_matrices_in_xarray_on_dask():
    stack = xr.DataArray(da.from_array(A.reshape(80, 2, 3), (30, 2, 3)))
    assert si.matrix_sensing(stack, A.sum(1), 1).to_dense() == pytest.approx(1, abs=1e-6)


def test_an_operator_needs_only_a_shape_and_two_products():
    operator = types.SimpleNamespace(shape=A.shape, matvec=A.dot, rmatvec=A.T.dot, dims=("a", "b"))
    assert_matches(si.data_matrix(operator, y, Identity()), D)
    assert si.distance(si.phase_retrieval(operator, y).x, x) < 1e-6
    with pytest.raises(TypeError, match="rmatvec"):
        si.estimate(types.SimpleNamespace(shape=A.shape, matvec=A.dot), y, Identity())
    operator.matvec = A[1:].dot
    with pytest.raises(ValueError, match=r"matvec returned shape \(79,\)"):
        si.estimate(operator, y, Identity())


def test_invalid_sparse_indices_are_refused_and_crash_nothing():
    script = """
    import numpy as np, pytest, specinit as si
    from scipy import sparse
    A, y = np.random.default_rng(0).normal(size=(40, 8)), np.ones(40)
    parts = [("csr", "indices"), ("csr", "indptr"), ("csc", "indices"), ("bsr", "indices"),
             ("coo", "row"), ("coo", "col"), ("lil", "rows")]
    for kind, part in parts:
        for index in (-1, 10**8):
            S = sparse.coo_array(A).asformat(kind)
            (S.rows[0] if kind == "lil" else getattr(S, part))[1] = index
            for call in (
                lambda: si.estimate(S, y, abs),
                lambda: si.Accumulator(8, abs).update(S, y),
                lambda: si.phase_retrieval(S, y),
                lambda: si.matrix_sensing(S, y, 1, shape=(2, 4)),
                lambda: si.matrix_completion(S),
            ):
                with pytest.raises(ValueError, match="invalid indices"):
                    call()
    print("refused")
    """
    assert run_python(script) == "refused\n"
