"""Spectral starts."""

import math

import numpy as np

from ..._base.typing import Array
from ...preprocess import MondelliMontanari
from ...spectral.eigen import EigenSolver, Product
from .columns import Columns
from .problem import Problem

# A start needs its residual only this small against the width of the spectrum.
_START_ACCURACY = 0.08


def spectral_start(problem: Problem, columns: Columns, seed: int, rank: int | None = None) -> Array:
    """The top eigenvectors for Mondelli and Montanari's T, with the columns whitened."""
    rank = min(rank or problem.rank, columns.n)
    levels = problem.weights * problem.y * (problem.equations / problem.energy)
    T = MondelliMontanari(max(2 * problem.oversampling, 1.2), "complex")
    weights = T(levels)
    weights *= problem.weights
    whitening = columns.whitening or columns.scaling
    apply = whitening.around(problem.product(problem.rough, weights))
    if not columns.seen.all():
        # Entries that nothing measures must not outrank a negative top eigenvalue.
        measured, unseen = apply, ~columns.seen

        def apply(block: Array) -> Array:
            return measured(block) - unseen * block

    eigen = EigenSolver(columns.n, problem.dtype, rank, seed=seed)
    found = eigen.run(Product.on(problem.rough, apply, block=1), 60, rounding=_START_ACCURACY)
    x = whitening.outward(found.vectors[:rank])
    # Whitened vectors of unit length each carry one unit of intensity.
    return x * math.sqrt(problem.energy / rank)


def random_start(
    problem: Problem, columns: Columns, rng: "np.random.Generator", rank: int
) -> Array:
    parts = 1 if problem.real else 2
    x = rng.standard_normal((rank, parts * columns.n)).view(problem.dtype)
    x *= math.sqrt(problem.energy / x.size / parts)
    return (columns.whitening or columns.scaling).outward(x)


def lecture_start(problem: Problem) -> Array:
    """The top eigenvector for T(y) = y, at length sqrt(mean y)."""
    apply = problem.product(problem.rough, problem.y)
    eigen = EigenSolver(problem.design.shape[1], problem.dtype, tol=1e-4)
    return problem.at_right_length(eigen.run(Product.on(problem.rough, apply)).vectors[:1])
