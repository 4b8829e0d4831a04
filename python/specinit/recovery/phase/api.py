from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import (
    as_count,
    as_measurements,
    as_number,
    as_numeric,
    check_choice,
)
from ..._base.labels import column_labels, in_order_of
from ..._base.precision import is_single
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ...operators import Design, as_design
from ..arguments import check_start, tolerance
from ..outcome import Monitor, Recovery
from .columns import Columns
from .descent import Descent, Fit
from .problem import Problem
from .strategy import Search, wirtinger_flow
from .uniqueness import ambiguity


def phase_retrieval(
    A: Any,
    y: ArrayLike,
    *,
    method: str = "auto",
    real: bool = False,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    callback: Callable[[Array], Any] | None = None,
    max_iterations: int = 20_000,
    step: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Recovery:
    """The signal x from intensities y = |A x|^2, up to a sign or a global phase.

    Args:
        A: Anything that `estimate` takes. A real A means a real signal.
        y: The intensities. Noise, negative values and photon counts need no options.
        method: "auto", or "wirtinger_flow" for the lecture's start and gradient descent.
        real: Whether the signal is real although A is complex.
        x0: A start, in place of the spectral one.
        tol: The residual that counts as solved: 1e-7 in double precision, 1e-5 in single.
        callback: Called with x after each iteration. Return True, or raise StopIteration, to stop.
        max_iterations: Over all stages and restarts.
        step: For "wirtinger_flow", in units of 1 / |x|^2: 0.1 for real signals, 0.2 for complex.
        seed: For starts and restarts.
        progress: Force the progress bar on or off.
    """
    check_choice(method, "method", ("auto", "wirtinger_flow"))
    if step is not None and method == "auto":
        raise ValueError(
            'step applies only to method="wirtinger_flow". "auto" finds its own steps.'
        )
    step = None if step is None else as_number(step, "step", above=0)
    design = as_design(A, progress=progress)
    tol = tolerance(tol, is_single(design.dtype))
    monitor = Monitor("phase_retrieval", tol, max_iterations, callback, progress)
    problem = _problem(A, design, y, 1, real, balance=method == "auto")
    start = _start(A, x0, problem, design.signal_shape)
    # As in PyLops, an operator's own shapes apply where y comes in them.
    is_flat = hasattr(A, "matvec") and np.size(y) in np.shape(y)
    shape = design.shape[1:] if is_flat else design.signal_shape

    def show(x: Array) -> Array:
        return problem.to_user(x[0]).reshape(shape)

    return _solve(Descent(problem, monitor, show), start, seed, method, step)


def quadratic_sensing(
    A: Any,
    y: ArrayLike,
    rank: int,
    *,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    callback: Callable[[Array], Any] | None = None,
    max_iterations: int = 20_000,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Recovery:
    """The n x rank matrix X from y_i = |X^T a_i|^2, up to a rotation.

    This is a network with one hidden layer of quadratic activations. The options are those of
    `phase_retrieval`.
    """
    design, rank = as_design(A, progress=progress), as_count(rank, "rank")
    if rank > design.shape[1]:
        raise ValueError(f"rank is {rank}, but A has only {design.shape[1]} columns. Lower it.")
    tol = tolerance(tol, is_single(design.dtype))
    monitor = Monitor("quadratic_sensing", tol, max_iterations, callback, progress)
    problem = _problem(A, design, y, rank, real=False, balance=True)
    start = _start(A, x0, problem, (design.shape[1], rank))
    return _solve(Descent(problem, monitor, lambda x: problem.to_user(x[:rank]).T), start, seed)


def _problem(A: Any, design: Design, y: ArrayLike, rank: int, real: bool, balance: bool) -> Problem:
    intensities = as_measurements(y, design.measurement_shape, A)
    if len(intensities) == 0:
        raise ValueError("There are no rows in A. Pass at least one measurement.")
    real = real or design.real_signal
    return Problem(design.for_many_passes(), intensities, rank, real, balance)


def _start(A: Any, x0: ArrayLike | None, problem: Problem, shape: tuple[int, ...]) -> Array | None:
    if x0 is None:
        return None
    x0 = in_order_of(column_labels(A), x0, "x0", "the columns of A")
    x, n = as_numeric(x0, "x0"), problem.design.shape[1]
    if x.shape != shape and not (problem.rank == 1 and x.shape in ((n,), (n, 1))):
        raise ValueError(f"x0 has shape {x.shape}, but the signal has shape {shape}.")
    check_start(x)
    if problem.real and np.any(x.imag):
        raise TypeError("x0 is complex, but the signal is real. Pass a real x0, or a complex A.")
    block = problem.lower(x.reshape(n, -1).T).astype(problem.dtype)
    return block / problem.unit * (problem.curvature > 0)


def _solve(
    descent: Descent,
    start: Array | None,
    seed: Seed,
    method: str = "auto",
    step: float | None = None,
) -> Recovery:
    problem, monitor, rng = descent.problem, descent.monitor, generator_for(seed, Purpose.START)
    columns = Columns(problem)
    doubt = ambiguity(columns)
    with monitor:
        if problem.energy == 0:
            fit = Fit.of(problem, np.zeros((problem.rank, columns.n), problem.dtype))
        elif method == "auto":
            fit = Search(descent, columns, rng).run(start, problem.oversampling > 1)
        else:
            fit = wirtinger_flow(descent, start, step)
    fitted = (fit.worst if method == "auto" else fit.residual) <= monitor.tol
    outcome = monitor.conclude(fit.residual, fitted, fit.finished, doubt)
    return Recovery(*outcome, descent.show(fit.x))
