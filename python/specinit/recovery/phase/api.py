"""The public functions of phase retrieval."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ..._base.checks import as_count, as_number, check_choice
from ..._base.precision import is_single
from ..._base.typing import Array, Seed
from ...operators import as_operator
from ...operators.costs import for_many_passes
from ..arguments import tolerance
from ..monitor import Monitor
from ..results import Recovery
from .many import as_many_signals, solve_many
from .plan import Plans
from .policy import Policy
from .single import Options, Problem, Run, given_start, measurements


def phase_retrieval(
    A: Any,
    y: ArrayLike,
    *,
    method: str = "auto",
    real: bool | None = None,
    saturation: float | None = None,
    background: float | None = None,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    callback: Callable[[Array], Any] | None = None,
    max_iterations: int = 20_000,
    step: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Recovery:
    """The signal x from intensities y = |A x|^2, up to a sign or a global phase.

    By default a spectral start is refined by L-BFGS, with message passing first where measurements
    are few, and with other starts if the data are not fitted. The result's `stages` tell the route.

    Parameters
    ----------
    A : matrix or operator
        m x n: anything that `estimate` takes.
    y : array_like
        The m intensities. Noise, negative values and photon counts need no options, and nor do
        hot or dead pixels. NaN and masked entries are missing. Further axes, as in (m, K) or
        (m, height, width), hold many signals. Such a y may be in a file, or a Dask array.
    method : {"auto", "wirtinger_flow"}
        The second is plain gradient descent on the intensities, and needs more measurements.
    real : bool, optional
        Whether the signal is real. By default it is complex under a complex A. Under a real A it is
        real, unless a complex one fits far better, which is then found only up to conjugation.
    saturation : float, optional
        The level at which the detector clips. By default it is found from y.
    background : float, optional
        A constant that was added to every intensity. By default it is found from the data.
    x0 : array_like, optional
        A start, which is tried first. Under noise, one that explains y well is the only start.
        For many signals it is shaped like the result, or is one start for them all.
    tol : float, optional
        The residual that counts as solved: 1e-7 in double precision, 1e-5 in single.
    callback : callable, optional
        Called with x after each iteration. Return True, or raise StopIteration, to stop. It is for
        one signal only.
    max_iterations : int, default 20000
        Over all stages together.
    step : float, optional
        For "wirtinger_flow", in units of 1 / |x|^2: 0.1 for real signals, 0.2 for complex.
    seed : int, SeedSequence, Generator or None, default 0
        For starts and restarts.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    Recovery
        The signal `x`, with its `status`. A warning comes with one that is not to be trusted. For
        many signals, `x` gains their axes, and `status`, `residual` and `background` are arrays.

    References
    ----------
    M. Mondelli and A. Montanari, "Fundamental Limits of Weak Recovery with Applications to Phase
    Retrieval", arXiv:1708.05932.

    P. Schniter, S. Rangan and A. K. Fletcher, "Vector Approximate Message Passing for the
    Generalized Linear Model", arXiv:1612.01186.

    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021), Theorem
    8.5, for Wirtinger flow.

    Examples
    --------
    >>> import specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(field="complex"), n=100, m=400, seed=0)
    >>> found = si.phase_retrieval(A, y)
    >>> found.status, si.distance(found.x, x) < 1e-5
    ('solved', True)
    >>> X = si.standard_normal((100, 3), dtype=complex, seed=1)
    >>> si.phase_retrieval(A, abs(A @ X) ** 2).status.tolist()
    ['solved', 'solved', 'solved']
    """
    check_choice(method, "method", ("auto", "wirtinger_flow"))
    if step is not None and method == "auto":
        raise ValueError(
            'step applies only to method="wirtinger_flow". "auto" finds its own steps.'
        )
    step = None if step is None else as_number(step, "step", above=0)
    given = as_operator(A, progress=progress)
    options = Options(method, real, saturation, background, tol, max_iterations, step)
    problem = Problem(A, given, options)
    monitor = Monitor("phase_retrieval", problem.tol, max_iterations, callback, progress)
    if (signals := as_many_signals(y, given, A)) is None:
        return problem.solve(y, x0, monitor, seed)
    if callback is not None:
        raise ValueError("callback follows one signal, but y has many. Pass one column of y.")
    return solve_many(problem, signals, x0, seed, progress)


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

    This is a network with one hidden layer of quadratic activations.

    Parameters
    ----------
    A : matrix or operator
        m x n, with the inputs a_i as its rows: anything that `estimate` takes.
    y : array_like
        The m outputs.
    rank : int
        The number of columns of X. Too many do no harm to X X^T.
    x0 : array_like, optional
        An n x rank start, which is tried before the spectral one.
    tol, callback, max_iterations, seed, progress
        As in `phase_retrieval`.

    Returns
    -------
    Recovery
        X as its `x`, with its `status`.

    References
    ----------
    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021).

    Examples
    --------
    >>> import specinit as si
    >>> A, X = si.standard_normal((300, 20), seed=0), si.standard_normal((20, 2), seed=1)
    >>> found = si.quadratic_sensing(A, ((A @ X) ** 2).sum(axis=1), rank=2)
    >>> si.factor_distance(found.x, X) < 1e-5
    True
    """
    given, rank = as_operator(A, progress=progress), as_count(rank, "rank")
    if rank > given.shape[1]:
        raise ValueError(f"rank is {rank}, but A has only {given.shape[1]} columns. Lower it.")
    tol = tolerance(tol, is_single(given.dtype))
    monitor = Monitor("quadratic_sensing", tol, max_iterations, callback, progress)
    measured, plans = measurements(y, given, A), Plans(for_many_passes(given))
    start = given_start(x0, A, plans.operator, rank, (given.shape[1], rank))
    run = Run(plans, measured, monitor, seed, lambda X: X[:rank].T)
    policy = Policy(plans, monitor, run.rng)
    return run.conclude(lambda: policy.solve(run.detector, rank, run.scaled(start)), A, y)
