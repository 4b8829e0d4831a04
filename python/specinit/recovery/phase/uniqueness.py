"""Necessary tests for the intensities to determine the signal."""

import numpy as np

from ..._base.alerts import name_some
from .plan import PhasePlan


def ambiguity(plan: PhasePlan, rank: int) -> str | None:
    """Why the signal cannot be unique, if a test shows that."""
    if not plan.seen.all():
        return (
            f"no measurement involves {name_some('entry', np.flatnonzero(~plan.seen))} of the "
            "flattened signal, which the result leaves at zero."
        )
    if plan.distinct_rows <= plan.unknowns(rank):
        return (
            f"{plan.distinct_rows} distinct measurements are too few for {plan.unknowns(rank)} "
            "unknowns. Take more measurements."
        )
    least, greatest = plan.gram_extremes
    if least <= plan.gram_rounding * greatest:
        return "the columns of A are linearly dependent. Drop the redundant ones."
    if part := plan.isolated_columns:
        return (
            f"no measurement joins {part} entries of the signal to the other {plan.n - part}, "
            "so each part has a sign or phase of its own. Add rows that involve both."
        )
    return None
