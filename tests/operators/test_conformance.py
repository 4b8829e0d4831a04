"""Every kind of operator against the matrix that it stands for. A new kind is one more entry."""

from contextlib import nullcontext

import dask.array
import numpy as np
import pylops
import pytest
from scipy import sparse

import specinit as si
from specinit.linalg.gram import DiagonalGram
from specinit.operators import as_operator
from specinit.operators.arrays import StreamedOperator
from specinit.operators.costs import costs_of
from specinit.operators.real_signal import on_real_signals
from specinit.operators.rows import RowFunction
from specinit.recovery.likelihoods import AmplitudeLikelihood
from support import DTYPES, Counted, normal, opaque

M, N = 150, 30


def random(dtype):
    return normal(np.random.default_rng(0), (M, N), dtype)


def wrapped(wrap):
    return lambda dtype: (as_operator(wrap(random(dtype))), random(dtype))


def streamed(dtype):
    A = random(dtype)
    return StreamedOperator(A, A.dtype, "disk", None, chunk_bytes=37 * A[0].nbytes), A


def thinned(dtype):
    A = random(dtype) * (np.random.default_rng(1).random((M, N)) < 0.3)
    return as_operator(sparse.csr_array(A)), A


def gaussian(dtype):
    A = si.GaussianDesign(M, N, seed=0, dtype=dtype)
    return A, A[:]


def diffraction(dtype):
    masks = random(dtype)[:5].reshape(5, 5, 6)
    fourier = np.kron(*(np.fft.fft(np.eye(side), norm="ortho") for side in (5, 6)))
    return si.CodedDiffraction(masks), np.vstack([fourier * mask.ravel() for mask in masks])


def scan(dtype):
    probe, corners = random(dtype)[0, :15].reshape(5, 3), [(0, column % 4) for column in range(10)]
    units = np.eye(N).reshape(N, 5, 6)
    A = [
        np.fft.fft2(probe * units[:, :, j : j + 3], norm="ortho").reshape(N, -1) for _, j in corners
    ]
    return si.Ptychography(probe, corners, (5, 6)), np.hstack(A).T


def real_fft(dtype):
    A = pylops.signalprocessing.FFT(
        N, nfft=2 * M - 1, real=True, engine="scipy", dtype=np.finfo(dtype).dtype
    )
    return as_operator(A), np.array([A @ unit for unit in np.eye(N)]).T


def changed(make, change):
    def build(dtype):
        operator, A = make(dtype)
        return change(operator), A

    return build


KINDS = {
    "dense": wrapped(np.asarray),
    "by columns": wrapped(np.asfortranarray),
    "sparse": thinned,
    "streamed": streamed,
    "gaussian": gaussian,
    "dask": wrapped(lambda A: dask.array.from_array(A, (40, N))),
    "external": wrapped(opaque),
    "external, stored": changed(wrapped(opaque), lambda A: A.stored()),
    "external on real signals": real_fft,
    "external on real signals, stored": changed(real_fft, lambda A: A.stored()),
    "subclass": wrapped(Counted),
    "diffraction": diffraction,
    "diffraction, prepared": changed(diffraction, as_operator),
    "diffraction, single": changed(diffraction, lambda A: A.low_precision() or A),
    "diffraction on real signals": changed(diffraction, on_real_signals),
    "scan": scan,
    "scan, single": changed(scan, lambda A: A.low_precision() or A),
    "dense on real signals": changed(wrapped(np.asarray), on_real_signals),
    "16-bit": changed(wrapped(np.asarray), lambda A: A.low_precision()),
    "16-bit in chunks": changed(streamed, lambda A: A.low_precision()),
}
# These know their norms only from random probes.
PROBED = "external", "external on real signals", "subclass", "16-bit", "16-bit in chunks"


class Case:
    def __init__(self, kind, dtype):
        self.kind, self.rng = kind, np.random.default_rng(2)
        self.operator, A = KINDS[kind](dtype)
        self.A = A.astype(self.operator.projection_dtype)
        self.weights = self.rng.random(M) * (self.rng.random(M) < 0.8)
        single = self.operator.dtype.char in "fF"
        self.error = max(10 * self.operator.copy_error, 1e-5 if single else 1e-12)

    def signals(self, count):
        return normal(self.rng, (count, N), self.operator.signal_dtype)

    def as_signal(self, values):
        return values if self.operator.dtype.kind == "c" else values.real

    def weighted(self, weights):
        return self.as_signal(self.A.conj().T * weights @ self.A)

    def assert_close(self, found, expected, looser=1):
        atol = looser * self.error * np.abs(expected).max()
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


@pytest.fixture(params=[(kind, dtype) for kind in KINDS for dtype in DTYPES], ids="-".join)
def case(request):
    return Case(*request.param)


@pytest.mark.parametrize("block", [1, 5])
def test_the_two_products_are_adjoint(case, block):
    operator, X = case.operator, case.signals(block)
    U = normal(case.rng, (M, block), operator.projection_dtype)
    forward, adjoint = operator.forward(X), operator.adjoint(U)
    assert (forward.dtype, adjoint.dtype) == (operator.projection_dtype, operator.signal_dtype)
    case.assert_close(forward, case.A @ X.T)
    scale = np.linalg.norm(forward) * np.linalg.norm(U)
    assert abs(case.as_signal(np.vdot(U, forward)) - np.vdot(adjoint, X)) < case.error * scale


@pytest.mark.parametrize("block", [1, 3])
@pytest.mark.parametrize("compiled", [True, False])
def test_a_fused_map_is_the_composed_one(case, block, compiled):
    X, loss = (
        case.signals(block),
        AmplitudeLikelihood(np.ones(M), case.weights).shifted(1).loss_at(),
    )
    expected_sums, values = loss.definition(case.A @ X.T)
    sums, found = case.operator.map_rows(loss if compiled else RowFunction(loss.definition), X)
    assert sums == pytest.approx(expected_sums, rel=case.error)
    case.assert_close(found, case.as_signal(values.T @ case.A.conj()))


def test_weighted_products_and_sums(case):
    weights, X = case.weights - 0.3 * (case.weights > 0), case.signals(2)
    product = case.operator.sized_product(weights, X)
    case.assert_close(product.values, X @ case.weighted(weights).T)
    size = np.sum(np.abs(weights) @ np.abs(case.A @ X.T) ** 2)
    assert product.size == pytest.approx(size, rel=case.error)
    total = case.operator.weighted_sum(weights).values
    case.assert_close(np.tril(total), np.tril(case.weighted(weights)))


def test_norms(case):
    column_weights, squares = 0.5 + case.rng.random(N), np.abs(case.A) ** 2
    rows, columns = case.operator.squared_norms(column_weights, 2.0)
    expected = squares @ column_weights, 1 / (squares @ column_weights + 2) @ squares
    for found, wanted in zip((rows, columns), expected, strict=True):
        if case.kind in PROBED:
            assert np.median(found / wanted) == pytest.approx(1, abs=0.35)
        else:
            case.assert_close(found, wanted)


@pytest.mark.parametrize("factored", [True, False])
@pytest.mark.parametrize("by_pattern", [True, False])
def test_gram(case, factored, by_pattern):
    weights = np.repeat(np.arange(1.0, 6), N) if by_pattern else case.weights
    scales = (1 + case.rng.random(N)) / np.sqrt(case.weighted(weights).diagonal().real)
    C, r = scales[:, None] * case.weighted(weights) * scales, case.signals(1)
    gram = case.operator.gram(weights, scales, factored)
    assert isinstance(gram, DiagonalGram) == (by_pattern and case.kind[:4] in ("diff", "scan"))

    solution, inverse = gram.solve(r, 0.5), np.linalg.inv(C + 0.5 * np.eye(N))
    if gram.whiten() is None:
        assert si.distance(solution.x, r @ inverse.T) < 0.01
        assert solution.trace == pytest.approx(np.trace(C @ inverse).real, rel=0.5)
        return
    case.assert_close(solution.x, r @ inverse.T, looser=10)
    case.assert_close(solution.trace, np.trace(C @ inverse).real, looser=10)
    case.assert_close(gram.eigenvalues(), np.linalg.eigvalsh(C))
    if np.linalg.cond(C) < 1e3:
        case.assert_close(gram.whiten().congruent(C), np.eye(N), looser=100)


def test_costs_are_positive(case):
    assert min(costs_of(case.operator)[:4]) > 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_users_subclass_serves_every_solver(dtype):
    A, x = normal(np.random.default_rng(0), (600, 80), dtype), np.outer(range(8), range(10)).ravel()
    given, y, T = Counted(A), np.abs(A @ x) ** 2, si.preprocess.Identity()
    expected = si.estimate(A, y, T, whiten=True).vector
    assert si.distance(si.estimate(given, y, T, whiten=True).vector, expected) < 1e-2
    for D in (
        si.data_matrix(given, y, T),
        si.Accumulator(80, T, dtype=dtype).update(given, y).matrix(),
    ):
        assert si.distance(D, si.data_matrix(A, y, T)) < 1e-5
    for options in ({}, {"real": True}, {"method": "wirtinger_flow"}):
        assert si.distance(si.phase_retrieval(given, y, **options).x, x) < 1e-3
    assert si.quadratic_sensing(given, 2 * y, 2, tol=1e-4).status == "solved"
    if A.dtype.kind != "c":
        assert (
            si.distance(si.matrix_sensing(given, A @ x, 1, shape=(8, 10)).to_dense().ravel(), x)
            < 1e-4
        )


def test_a_subclass_of_a_built_in_operator_is_called():
    for kind, arguments in [
        (si.GaussianDesign, (400, 40)),
        (si.CodedDiffraction, (random("D")[:8],)),
    ]:

        class Doubled(kind):
            def forward(self, X):
                return 2 * super().forward(X)

            def adjoint(self, U):
                return 2 * super().adjoint(U)

        A = Doubled(*arguments, **({"seed": 0} if kind is si.GaussianDesign else {}))
        x = normal(np.random.default_rng(0), A.shape[1], A.dtype)
        assert si.distance(si.phase_retrieval(A, np.abs(A.forward(x[None])) ** 2).x, x) < 1e-5


@pytest.mark.parametrize(
    ("change", "error"),
    [(lambda U: U.astype("f"), None), (np.transpose, "returned shape"), (lambda U: 1j * U, "real")],
)
def test_the_products_of_a_subclass_are_checked_and_converted(change, error):
    class Changed(Counted):
        def forward(self, X):
            return change(super().forward(X))

    A = random("f")
    with pytest.raises((TypeError, ValueError), match=error) if error else nullcontext():
        assert si.phase_retrieval(Changed(A), A[:, 0] ** 2).status == "solved"
