"""Whatever users pass gives the answer of a clean array, or an error that names the cause."""

import h5py
import numpy as np
import pandas as pd
import pylops
import pytest
import zarr
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import specinit as si
from specinit import _tuning
from specinit.preprocess import Identity
from support import assert_matches, assert_top_eigenpairs, definition, opaque

rng = np.random.default_rng(0)
A, y = rng.integers(-3, 4, (211, 19)).astype(float), rng.integers(-2, 5, 211).astype(float)
D = definition(A, y)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    record = np.zeros(array.shape, [("flag", "u1"), ("value", float)])
    record["value"] = array
    return record["value"]


def with_repeats(array):
    """A CSR matrix that stores each entry as two halves."""
    rows = sparse.csr_array(array)
    return sparse.csr_array((rows.data.repeat(2) / 2, rows.indices.repeat(2), 2 * rows.indptr))


FORMS = {
    "list": lambda a: a.tolist(),
    "int8": lambda a: a.astype("int8"),
    "float16": lambda a: a.astype("float16"),
    "long double": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "object": lambda a: a.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "read-only": read_only,
    "unaligned": unaligned,
    "matrix": lambda a: a.view(np.matrix),
    "unmasked": np.ma.array,
    "pandas": pd.DataFrame,
    "nullable pandas": lambda a: pd.DataFrame(a).astype("Int64"),
}


def with_buffers(a):
    """An operator that returns the same two arrays every time."""
    image, back = map(np.empty, a.shape)
    return LinearOperator(
        a.shape,
        lambda v: np.dot(a, v.ravel(), out=image),
        lambda w: np.dot(w, a, out=back),
        dtype=float,
    )


MATRICES = {
    "operator with buffers": lambda a: with_buffers(a.astype(float)),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "integer coo": lambda a: sparse.coo_array(a.astype(int)),
    "repeats": with_repeats,
    "operator": opaque,
    "wrapped": aslinearoperator,
    "pylops": pylops.MatrixMult,
    "zarr": lambda a: zarr.array(a, chunks=(50, 7)),
}


@pytest.mark.parametrize("form", FORMS | MATRICES)
def test_forms_of_A(form):
    given = (FORMS | MATRICES)[form](A)
    assert_matches(si.data_matrix(given, y, Identity()), D)
    for solver in ("auto", "lanczos", "power"):
        assert_top_eigenpairs(si.estimate(given, y, Identity(), solver=solver), D, 1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_y(form):
    assert_matches(si.data_matrix(A, FORMS[form](y), Identity()), D)


def test_an_operator_with_buffers_and_empty_outer_columns():
    padded = np.pad(A.astype(float), ((0, 0), (1, 1)))
    assert_matches(si.data_matrix(with_buffers(padded), y, Identity()), np.pad(D, 1))


def test_booleans_and_columns():
    assert_matches(si.data_matrix(A > 0, y[:, None] > 0, lambda y: y), definition(A > 0, y > 0))


def test_T_cannot_change_y():
    def doubles_in_place(values):
        values *= 2
        return values

    before = y.copy()
    assert_matches(si.data_matrix(A, y, doubles_in_place), 2 * D)
    assert np.array_equal(y, before)


class Counting:
    """A file-like source that counts the rows read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, rows):
        self.reads.append(len(self.array[rows]))
        return self.array[rows]


def test_files_are_read_once_and_in_blocks(tmp_path):
    A, y, x = si.sample(si.models.PhaseRetrieval(), 200, 27_000, seed=0)
    T = si.preprocess.Clip(3)
    expected = si.estimate(A, y, T)
    source = Counting(A)
    assert si.estimate(source, y, T).passes == 1
    assert sum(source.reads) == 27_000
    assert max(source.reads) * 200 * 8 <= _tuning.CHUNK_BYTES

    np.save(tmp_path / "A.npy", A)
    with h5py.File(tmp_path / "A.h5", "w") as file:
        stored = file.create_dataset("A", data=A, chunks=(700, 200))
        for given in (stored, np.load(tmp_path / "A.npy", mmap_mode="r"), zarr.array(A)):
            assert si.distance(si.estimate(given, y, T).vector, expected.vector) < 1e-5
        assert (
            si.distance(si.estimate(stored, y, T, solver="lanczos").vector, expected.vector) < 1e-5
        )
        assert si.distance(si.phase_retrieval(stored, y).x, x) < 1e-6


@pytest.mark.parametrize("options", [{}, {"solver": "lanczos"}, {"whiten": True}])
@pytest.mark.parametrize(("m", "n"), [(300, 60), (4000, 400)])
@pytest.mark.parametrize("mean", [0, 1000])
def test_passes_counts_the_reads_of_A(options, m, n, mean):
    A, y, _ = si.sample(si.models.PhaseRetrieval(), n, m, seed=0, dtype="float32")
    source = Counting(A + np.float32(mean))
    found = si.estimate(source, y - 1, Identity(), k=2, **options)
    assert found.passes * m == sum(source.reads)
    assert found.products >= 1


def test_long_passes_can_show_progress(capsys):
    si.data_matrix(Counting(A), y, Identity())
    assert capsys.readouterr().err == ""
    si.data_matrix(Counting(A), y, Identity(), progress=True)
    assert "pass over A" in capsys.readouterr().err


def spoiled(array, value):
    array = array.astype(np.result_type(array, value))
    array[np.flatnonzero(y)[-1]] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((A[0], y, Identity()), ValueError, r"A has shape \(19,\)"),
        ((A.T, y, Identity()), ValueError, r"y has shape \(211,\), but A has 19 rows"),
        (([[1, 2], [3]], [1, 1], Identity()), ValueError, "A is not a rectangular"),
        ((A.astype(str), y, Identity()), TypeError, "A is a ndarray with dtype"),
        ((None, y, Identity()), TypeError, "A is a NoneType"),
        ((A[:0], y[:0], Identity()), ValueError, "no rows"),
        ((spoiled(A, np.nan), y, Identity()), ValueError, "A has NaN or infinity"),
        ((spoiled(A, np.inf), y, Identity()), ValueError, "A has NaN or infinity"),
        ((sparse.csr_array(spoiled(A, np.nan)), y, Identity()), ValueError, "A has NaN"),
        ((np.ma.masked_equal(A, 3), y, Identity()), ValueError, "A has masked"),
        ((A, np.ma.masked_equal(y, 3), Identity()), ValueError, "y has masked"),
        ((A, spoiled(y, np.nan), si.preprocess.Subset(1)), ValueError, "y must be finite"),
        ((A, y * 1j, Identity()), TypeError, "y is complex"),
        ((A, y, lambda y: y * 1j), TypeError, r"T\(y\) is complex"),
        ((A, y, lambda y: np.where(y > 3, np.inf, y)), ValueError, r"T\(y\) must be finite"),
        ((A, y, np.mean), ValueError, r"T\(y\) has shape"),
        ((A, y, si.preprocess.Truncate), TypeError, "T is the class Truncate"),
        ((LinearOperator(A.shape, A.dot), y, Identity()), TypeError, "rmatvec"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    for call in (si.data_matrix, si.estimate, lambda *a: si.estimate(*a, solver="power")):
        with pytest.raises(error, match=message):
            call(*arguments)


def test_a_narrow_operator_is_applied_once_for_each_column_in_recovery():
    B, calls = np.random.default_rng(0).normal(size=(200, 20)), []
    given = LinearOperator(B.shape, lambda x: calls.append(x) or B @ x, B.T.dot, dtype=float)
    assert si.phase_retrieval(given, B[:, 0] ** 2).status == "solved"
    assert len(calls) <= 21
