"""The supremum of T, or the reason why it has none."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._base.typing import Array
from .laws import Continuous
from .panels import Panels, nodes_in

# At a pole T is far lower a hair away, on both sides, and lower again a little further off. These
# are by trial.
_POLE_STEPS = np.array(
    [1e-9, 1e-6]
)  # relative to t: well above rounding, and below any peak's width
_POLE_FALL = 0.02  # the relative fall at each step, which even log |t| exceeds
_POLE_HEIGHT = 3  # in typical sizes of T. A lower top is a cusp at most
# Seven rounds, each on 257 points across four cells of the last, close in by 64^7 = 4e12.
_ZOOMS, _ZOOM_POINTS = 7, 257


def supremum(law: Continuous, weights: Callable[[Array], Array], panels: Panels) -> float:
    """sup T over all possible y, however rare: it decides where the bulk of the spectrum ends."""

    def along(ray: int, t: Array) -> Array:
        return np.fmax(weights(law.measure(np.array([ray]), t[None]))[0], -np.inf)

    ray = panels.owner[panels.values[0].max(axis=1).argmax()]
    own = panels.owner == ray
    t = nodes_in(panels.lower[own], panels.upper[own]).ravel()
    top, where = _peak(partial(along, ray), t, panels.values[0, own].ravel())
    steps = (abs(where) + 1e-3 * (t[-1] - t[0])) * _POLE_STEPS  # never zero, even at t = 0
    sides = np.r_[where - steps, where + steps]
    near, further = (
        np.where((sides > t[0]) & (sides < t[-1]), along(ray, sides), -np.inf)
        .reshape(2, 2)
        .max(axis=0)
    )
    typical = typical_size(panels.values[0].ravel(), (panels.values[1] * panels.weights).ravel())
    if top > _POLE_HEIGHT * typical and min(top - near, near - further) > _POLE_FALL * abs(near):
        raise unbounded("near a pole")

    for ray, t in law.tails():
        t = np.append(2 * t[0] - t[1], t)
        far = along(ray, t)
        # A tail that comes anywhere near the top may peak above it between its points.
        if far_supremum(far, top) > top - 0.5 * abs(top):
            top = max(top, _peak(partial(along, ray), t, far)[0])
    return top


def _peak(function: Callable[[Array], Array], t: Array, z: Array) -> tuple[float, float]:
    """Closes in on the highest of the values z. Returns it, and where it is."""
    best = int(z.argmax())
    top, where = z[best], t[best]
    for _ in range(_ZOOMS):
        t = np.linspace(t[max(best - 2, 0)], t[min(best + 2, len(t) - 1)], _ZOOM_POINTS)
        z = function(t)
        best = int(z.argmax())
        if z[best] > top:
            top, where = z[best], t[best]
        if z[best] - z.min() <= 1e-13 * abs(top) or (best in (0, len(t) - 1) and z[best] <= top):
            break
    return float(top), float(where)


def far_supremum(z: Array, nearby: float = 0.0) -> float:
    """The highest of values taken at ever rarer y. They must level off, or stay below `nearby`."""
    z = z[z > -np.inf]
    if len(z) == 0:
        return -np.inf
    # The last value is compared with all but the last quarter, or the last 20.
    earlier = z[: -min(20, len(z) // 4 + 1)].max(initial=max(nearby, 0))
    still_rising = z[-1] > 0 and z[-1] - earlier > 1e-6 * z[-1]
    if z.max() == np.inf or still_rising:
        raise unbounded("as y grows in size")
    return float(z.max())


def typical_size(z: Array, p: Array) -> float:
    """The median of |z| where it is not zero."""
    nonzero = (z != 0) & (p > 0)
    if not nonzero.any():
        return 1.0
    order = np.argsort(np.abs(z[nonzero]))
    cumulative = np.cumsum(p[nonzero][order])
    return float(np.abs(z[nonzero])[order][np.searchsorted(cumulative, cumulative[-1] / 2)])


def unbounded(where: str) -> ValueError:
    return ValueError(
        f"T is unbounded above {where}. A few extreme measurements then own the top eigenvector, "
        "so as n grows the eigenvalues diverge and rho falls to 0. Use a bounded T, such as "
        "preprocess.Clip(t), Truncate(t) or optimal(model), or use simulate for a finite n."
    )
