"""Inverting a link that may turn, jump or repeat.

Where y = link(t), the density of y is the sum of density(t) / |link'(t)| over all its preimages t.
The link is cut into pieces on which it is smooth and monotone, and each is inverted on its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base.typing import Array
from .panels import TO_SLOPES, Interpolant, Panels, nodes_in, refine, subdivide

# link(rays, t), with one row of t for each ray.
Link = Callable[[Array, Array], Array]

# Refinement closes in on a jump, a kink or a pole to below this width. Such panels are left out.
_NARROWEST = 1e-7
_PIECES_IN_A_PANEL = 8
# Pieces end this far inside their panel, since a jump may lie on its edge.
_INSET = 1e-12


@dataclass(frozen=True)
class Preimages:
    """One entry for each preimage of each y."""

    index: Array  # into y
    ray: Array
    t: Array
    slope: Array  # |link'(t)|


class Inverse:
    """The preimages under a link, on the rays that the panels of `start` cover."""

    @np.errstate(all="ignore")
    def __init__(self, link: Link, start: Panels) -> None:
        self._link_on_rows = link
        nodes = nodes_in(start.lower, start.upper)
        low, high = np.quantile(link(start.owner, nodes)[start.lower < 3], [0.05, 0.95])
        self._spread = high - low
        tests = partial(_in_own_range, max(-low, high))
        panels = refine(start, lambda ray, t: link(ray, t)[None], tests)
        half_widths = (panels.upper - panels.lower)[:, None] / 2
        slopes = (panels.values[0] - panels.values[0, :, :1]) @ TO_SLOPES / half_widths
        derivatives = np.array([slopes, slopes @ TO_SLOPES / half_widths])
        self._tables = [
            Interpolant(np.append(panels.lower[own], panels.upper[own][-1]), derivatives[:, own])
            for own in (panels.owner == ray for ray in np.unique(panels.owner))
        ]
        usable = (2 * half_widths[:, 0] > _NARROWEST) & np.isfinite(derivatives).all(axis=(0, 2))
        self._ray, self._ends = self._monotone_pieces(panels, usable & slopes.any(axis=1))
        levels = self._common_levels(panels, usable)
        rising = levels[0] < levels[1]
        goes_on = (levels[1, :-1] == levels[0, 1:]) & (rising[:-1] == rising[1:])
        ends = np.array([np.append(True, ~goes_on), np.append(~goes_on, True)])
        # Where the link turns, jumps or levels off, the number of preimages changes.
        self.critical_levels = np.unique(levels[ends]) if len(rising) else np.empty(0)
        # From here on, the first end of each piece is the one with the lower level.
        self._ends = np.where(rising, self._ends, self._ends[::-1])
        self._levels = np.sort(levels, axis=0)

    @np.errstate(all="ignore")
    def __call__(self, y: Array) -> Preimages:
        """A y that the link does not reach is taken for the nearest one that it does."""
        y = self._nearest_reached(y)
        order = np.argsort(y)
        first, last = np.searchsorted(y[order], self._levels)
        piece = np.repeat(np.arange(len(first)), last - first)
        index = order[np.arange(len(piece)) - (np.cumsum(last - first) - last)[piece]]
        t = self._solve(piece, y[index])
        slope, curvature = self._derivatives(self._ray[piece], t)
        # Within 1e-8 |y| of a turning point, half of the slope's digits are rounding error. There
        # it is held at its value at that distance, which keeps its ratio between preimages.
        least = 1e-4 * np.sqrt(np.abs(y[index])) * np.sqrt(np.abs(curvature))
        return Preimages(index, self._ray[piece], t, np.maximum(np.hypot(slope, least), 1e-200))

    def _link(self, ray: Array, t: Array) -> Array:
        return self._link_on_rows(ray, t[:, None])[:, 0]

    def _derivatives(self, ray: Array, t: Array) -> Array:
        derivatives = np.empty((2, len(t)))
        for own, table in enumerate(self._tables):
            derivatives[:, ray == own] = table(t[ray == own])
        return derivatives

    def _monotone_pieces(self, panels: Panels, usable: Array) -> tuple[Array, Array]:
        """The ray of each piece, and its two ends, in ascending order."""
        ray = np.repeat(panels.owner[usable], _PIECES_IN_A_PANEL)
        inside = panels.lower[usable] + _INSET, panels.upper[usable] - _INSET
        lower, upper = subdivide(*inside, _PIECES_IN_A_PANEL)
        rising = [self._derivatives(ray, end)[0] > 0 for end in (lower, upper)]
        turns = np.flatnonzero(rising[0] != rising[1])
        left, right = lower[turns], upper[turns]
        for _ in range(30 if len(turns) else 0):  # to 1e-10, and so to rounding in the level
            middle = (left + right) / 2
            before = (self._derivatives(ray[turns], middle)[0] > 0) == rising[0][turns]
            left, right = np.where(before, middle, left), np.where(before, right, middle)
        ends = np.array([np.insert(lower, turns + 1, left), np.insert(upper, turns, left)])
        return np.insert(ray, turns, ray[turns]), ends

    def _common_levels(self, panels: Panels, usable: Array) -> Array:
        """The link at the ends of each piece, made equal wherever the ends might meet.

        Otherwise, a y beside a level that many pieces share would have only some of its preimages.
        """
        ray, (lower, upper) = self._ray, self._ends
        starts_ray = np.diff(ray, prepend=-1) != 0
        before = np.minimum(lower - np.where(starts_ray, 0, np.roll(upper, 1)), 10 * _NARROWEST)
        left_out = np.array([before, np.roll(before, -1)]) + _INSET
        levels = np.array([self._link(ray, end) for end in self._ends])
        outward = np.sign(levels - levels[::-1])
        slopes, curvatures = np.abs(np.stack([self._derivatives(ray, t) for t in self._ends], 1))
        unseen = left_out * slopes

        # Pieces run on over what was left out. At a pole or a cusp the slope is steep and changing,
        # and so no guide: there they run to the last level that was found.
        at_gap = left_out > 10 * _INSET
        at_pole = (curvatures * left_out > 0.01 * slopes) & (unseen > 1e-5 * self._spread)
        levels += np.where(at_gap & ~at_pole, outward * unseen, 0)
        for end, piece in np.argwhere(at_pole):
            near = np.abs(panels.lower - self._ends[end, piece]) < 20 * _NARROWEST
            found = panels.values[0, near & (panels.owner == ray[piece]) & ~usable]
            found = np.append(found, levels[end, piece]).clip(-1e300, 1e300)
            levels[end, piece] = np.nanmax(found) if outward[end, piece] > 0 else np.nanmin(found)

        # Where the link saturates, rounding alone must not merge piece after piece.
        rounding = np.minimum(2.0**-50 * np.abs(levels), np.ptp(levels, axis=0) / 4)
        doubt = np.where(at_pole, 0, 2 * unseen + rounding)
        turns = starts_ray | (outward[1] != np.roll(outward[1], 1))
        is_critical = at_gap | np.array([turns, np.roll(turns, -1)])
        return _merged(levels.ravel(), doubt.ravel(), is_critical.ravel()).reshape(2, -1)

    def _nearest_reached(self, y: Array) -> Array:
        lows, highs = self._levels[:, self._levels[0] < self._levels[1]]
        order = np.argsort(lows)
        lows, highs = lows[order], np.maximum.accumulate(highs[order])
        gaps = np.flatnonzero(lows[1:] > highs[:-1])
        starts, stops = lows[np.append(0, gaps + 1)], highs[np.append(gaps, -1)]
        stretch = np.searchsorted((starts[1:] + stops[:-1]) / 2, y)
        return np.clip(y, starts[stretch], np.nextafter(stops, -np.inf)[stretch])

    def _solve(self, piece: Array, y: Array) -> Array:
        """Newton's method, which bisects where it would leave its bracket."""
        ray, (below, above), (low, high) = (
            self._ray[piece],
            self._ends[:, piece],
            self._levels[:, piece],
        )
        t = below + (above - below) * ((y - low) / (high - low))
        active = np.arange(len(t))
        for step in range(60):
            now, miss = t[active], self._link(ray[active], t[active]) - y[active]
            below, above = np.where(miss <= 0, now, below), np.where(miss >= 0, now, above)
            newton = now - miss / self._derivatives(ray[active], now)[0]
            # Where the link is flat to high order its slope is noise, and Newton only creeps.
            inside = ((newton - below) * (newton - above) <= 0) & (step < 8)
            t[active] = np.where(inside, newton, (below + above) / 2)
            # Newton's next miss would be about the square of this one.
            close = (
                inside & (np.abs(miss) <= 1e-9 * np.abs(y[active])) & (np.abs(newton - now) < 1e-9)
            )
            moving = ~close & (np.abs(above - below) > 1e-15 * now)
            active, below, above = active[moving], below[moving], above[moving]
            if len(active) == 0:
                break
        return t


def _merged(levels: Array, doubt: Array, is_critical: Array) -> Array:
    """Levels whose doubts overlap all become one of them: the surest, and a critical one if any."""
    order = np.argsort(levels - doubt)
    reach = np.maximum.accumulate((levels + doubt)[order])
    group = np.cumsum((levels - doubt)[order] > np.roll(reach, 1))
    ranked = order[np.lexsort((doubt[order], ~is_critical[order], group))]
    merged = np.empty_like(levels)
    merged[order] = levels[ranked[np.searchsorted(group, group)]]
    return merged


def _in_own_range(typical: float, values: Array) -> Array:
    """Each panel's values over their range, so that a kink is as rough as a jump at any width."""
    spread = np.ptp(values, axis=-1, keepdims=True)
    # Rounding error is no feature, even where a link such as tanh(u) - 1 cancels to nothing.
    scale = spread + 1e-6 * (typical + np.abs(values).max(axis=-1, keepdims=True)) + 1e-300
    return np.nan_to_num(2 + (values - values[..., :1]) / scale)
