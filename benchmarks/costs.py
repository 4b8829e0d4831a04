"""The cost model in _tuning.py, beside timings. A ratio far from 1 calls for a new fit."""

from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import specinit as si
from specinit.operators import as_operator
from specinit.operators.costs import costs_of
from timing import race, row, table


def costs() -> None:
    table("Time on one thread, over the model's", "A", "Product", "With the copy", "Forming D")
    for m, n in ((200_003, 101), (20_011, 1009)):
        A = si.standard_normal((m, n), seed=0)
        forms = {
            "float64": A,
            "float32": A.astype("float32"),
            "complex128": A.astype(complex),
            "Fortran order": np.asfortranarray(A),
            "int8": A.astype("int8"),
            "lazy": si.GaussianDesign(m, n, seed=0),
            "5% sparse": sparse.csr_array(A * (np.abs(A) > 1.96)),
        }
        for name, given in forms.items():
            row(f"{m} x {n} {name}", *ratios(given))
    row("6 masks of 16 x 16", *ratios(si.CodedDiffraction(np.ones((6, 16, 16)))))


@threadpool_limits.wrap(1, "openmp")
def ratios(given: object) -> list[str]:
    operator = as_operator(given)
    (m, n), model = operator.shape, costs_of(operator)
    weights = np.linspace(1, 2, m)
    X = si.standard_normal((model.block, n), seed=0, dtype=operator.signal_dtype)
    copy = operator.low_precision() if model.low_product < np.inf else None

    def ratio(call: partial, cost: float) -> str:
        return f"{race({'ours': call}, rounds=1)['ours'].seconds * 1e9 / (m * cost):.1f}"

    return [
        ratio(partial(operator.product, weights, X), model.product),
        ratio(partial(copy.product, weights, X[: costs_of(copy).block]), model.low_product)
        if copy
        else "-",
        ratio(partial(operator.weighted_sum, weights), model.accumulate),
    ]
