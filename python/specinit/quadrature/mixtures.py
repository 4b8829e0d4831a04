"""Laws of a random y given u, found by integrating over u."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .._base.typing import Array
from .laws import FAR, Deterministic, Discrete, Tabulated
from .panels import Panels, nodes_in, refine, subdivide
from .projection import Projection

Density = Callable[[Array, Array], Array]

NOISE_REACH = 12.0  # in standard deviations
MOST_OUTCOMES = 100_000


def integrands(
    density: Density,
    y: Array,
    projection: Projection,
    start: Panels,
    negligible: float = 0.0,
    tolerance: float = 1e-12,
) -> Iterator[tuple[slice, Panels]]:
    """For batches of y, the integrands of p(y) and q(y). Owners are outcome * rays + ray."""
    rays, step = len(projection.directions), max(1, 20_000 // len(start.owner))
    for at in range(0, len(y), step):
        levels = y[at : at + step]

        def evaluate(owner: Array, t: Array, levels: Array = levels) -> Array:
            u = projection.points(owner % rays, t)
            level = np.broadcast_to(levels[owner // rays][:, None], u.shape)
            return density(level.ravel(), u.ravel()).reshape(u.shape) * projection.densities(t)

        owner = (rays * np.arange(len(levels))[:, None] + start.owner).ravel()
        lower, upper = np.tile([start.lower, start.upper], len(levels))
        panels = refine(
            Panels(owner, lower, upper, start.values),
            evaluate,
            tolerance=tolerance,
            most_panels=10**5,
            pooled=rays,
            negligible=negligible,
        )
        yield slice(at, at + step), panels


def masses(
    density: Density, y: Array, projection: Projection, start: Panels, negligible: float = 0.0
) -> Array:
    """p(y) and q(y), each refined on its own from the panels in `start`."""
    parts = [
        _summed(panels, len(y[batch]), projection)
        for batch, panels in integrands(density, y, projection, start, negligible)
    ]
    return np.concatenate(parts, axis=1)


def _summed(panels: Panels, outcomes: int, projection: Projection) -> Array:
    rays = len(projection.directions)
    return panels.integrals(outcomes * rays).reshape(2, outcomes, rays).sum(axis=2)


def probabilities(density: Density, y: Array, projection: Projection, start: Panels) -> Array:
    """The masses of outcomes. A chance is often a difference from 1, and only that accurate."""
    return masses(density, y, projection, start, negligible=1e-17)


def near_levels(clean: Deterministic, noise: float, y: Array) -> Panels:
    """As `integrands`, for a link with noise. Panels are cut until they resolve the noise."""
    resolved, rays, reach = clean.resolved, len(clean.projection.directions), NOISE_REACH * noise
    lowest, highest = resolved.values[0].min(axis=1), resolved.values[0].max(axis=1)
    level, panel = np.nonzero((y[:, None] > lowest - reach) & (y[:, None] < highest + reach))
    ray, lower, upper = resolved.owner[panel], resolved.lower[panel], resolved.upper[panel]
    done = [(level[:0], lower[:0], upper[:0], resolved.values[1:, :0])]
    while len(level):
        t = nodes_in(lower, upper)
        offsets = (clean.measure(ray, t) - y[level, None]) / noise
        low, high = offsets.min(axis=1), offsets.max(axis=1)
        near = (low < NOISE_REACH) & (high > -NOISE_REACH)
        wide = near & (high - low > 2.5) & (upper - lower > 1e-13)
        fine = near & ~wide
        bell = np.exp(-0.5 * offsets[fine] ** 2) / (math.sqrt(2 * math.pi) * noise)
        values = bell * np.array(clean.densities(t[fine]))
        done.append(((rays * level + ray)[fine], lower[fine], upper[fine], values))
        level, ray = np.repeat(level[wide], 3), np.repeat(ray[wide], 3)
        lower, upper = subdivide(lower[wide], upper[wide], 3)
    return Panels.joined(done)


def with_gaussian_noise(clean: Deterministic, noise: float) -> Tabulated:
    """y = link(u) + noise * N(0, 1)"""
    resolved = clean.resolved
    links = resolved.values[0]
    lowest, highest = links.min(axis=1), links.max(axis=1)

    def densities(y: Array) -> Array:
        return _summed(near_levels(clean, noise, y), len(y), clean.projection)

    # Edges crowd round the ends of the link's range and round each level at which it is flat.
    narrow = highest - lowest < noise
    anchors = np.unique(np.round(np.r_[lowest.min(), highest.max(), lowest[narrow]] / noise / 3))
    edges = 3 * noise * np.unique(anchors[:, None] + np.arange(-3, 4))
    edges = _thinned(np.union1d(edges, np.r_[lowest, highest]), 2 * noise)
    # The rounding error of link - y, in units of the noise, limits the accuracy of a density.
    typical = np.abs(links)[resolved.values[1] > 1e-3 / len(clean.projection.directions)].max()
    tolerance = 1e-12 + 1e-15 * typical / noise
    batch = max(1, 200_000 // len(lowest))

    def evaluate(_: Array, y: Array) -> Array:
        pieces = np.split(y.ravel(), np.arange(batch, y.size, batch))
        return np.concatenate([densities(piece) for piece in pieces], axis=1).reshape(2, *y.shape)

    return Tabulated(refine(Panels.between(edges), evaluate, tolerance=tolerance), (True, True))


def _thinned(edges: Array, spacing: float) -> Array:
    """Drops edges that lie closer together than `spacing`."""
    return edges[np.unique(np.floor(edges / spacing), return_index=True)[1]]


def from_density(
    density: Density,
    draw: Callable[[Array], Array],
    projection: Projection,
    discrete: bool,
    support: tuple[float, float],
    atoms: Array,
) -> Discrete | Tabulated:
    """Any conditional density. Draws at many u show where y can fall."""
    outcomes = draw(projection.probes())
    # Evenly spread in radius, 0.0004 apart, so that even a narrow bin shows its outcome.
    dense = np.linspace(0, 9 * projection.norm, 22_501)[1:]
    dense = dense * np.resize(projection.directions, len(dense))
    draws = np.sort(np.append(outcomes, draw(dense)))
    # Each u is compared at an outcome of its own: a sum over outcomes could hide an asymmetry.
    projection = projection.seen_by(lambda u: density(outcomes, u))
    start = projection.graded_panels()

    law: Discrete | Tabulated
    spread = draws[~np.isin(draws, atoms)]
    if discrete or len(spread) == 0:
        law = _discrete_law(density, np.append(draws, atoms), projection, start, support)
        total = law.p.sum()
    else:
        law, total = _continuous_law(density, spread, projection, start, support, atoms)
    if not abs(total - 1) < 1e-5:
        raise ValueError(
            f"The model's density(y, u) integrates to {total:.6g} over y, not to 1. Check that it "
            f"matches draw(u, rng). {_likeliest_cause(spread[:0] if discrete else spread)}"
        )
    return law


def _likeliest_cause(draws: Array) -> str:
    """Continuous draws do not repeat."""
    values, counts = np.unique(draws, return_counts=True)
    if len(values) < len(draws) / 10:
        return "Its draws take few values: set `discrete = True`."
    if counts.max(initial=0) > 1:
        return f"It often draws y = {values[counts.argmax()]:g}: list such values in `atoms`."
    return "Set `support` on the model if y is bounded, or `breaks` if it has narrow features."


def _discrete_law(
    density: Density,
    draws: Array,
    projection: Projection,
    start: Panels,
    support: tuple[float, float],
) -> Discrete:
    y, rare = np.unique(draws), []
    if np.all(y == np.round(y)):
        margin = 20 + (y[-1] - y[0]) // 2
        first, last = max(y[0] - margin, np.ceil(support[0])), min(y[-1] + margin, support[1])
        if last - first > MOST_OUTCOMES:
            raise ValueError(
                f"The model has over {MOST_OUTCOMES} likely outcomes. Describe it as continuous."
            )
        y = np.arange(first, last + 1.0)
    p, q = probabilities(density, y, projection, start)
    # Counts that are still possible at the end of the list are taken to go on for ever.
    if len(y) > 40 and p[0] > 0 and support[0] == -np.inf:
        rare.append(np.round(y[-1] - len(y) * FAR))
    if len(y) > 20 and p[-1] > 0 and support[1] == np.inf:
        rare.append(np.round(y[0] + len(y) * FAR))
    return Discrete(y, p, q, np.concatenate(rare) if rare else None)


def _continuous_law(
    density: Density,
    draws: Array,
    projection: Projection,
    start: Panels,
    support: tuple[float, float],
    atoms: Array,
) -> tuple[Tabulated, float]:
    """The law, and its total probability."""

    def evaluate(_: Array, y: Array) -> Array:
        densities = masses(density, y.ravel(), projection, start).reshape(2, *y.shape)
        return np.where(np.isin(y, atoms), 0, densities)

    inner = np.unique(draws[np.linspace(0, len(draws) - 1, 49).astype(int)])
    width = (np.ptp(inner[1:-1]) if len(inner) > 3 else np.ptp(inner)) or 1
    steps = width * np.geomspace(1e-3, 1e12, 31)
    edges = np.unique(np.clip(np.r_[inner[0] - steps, inner, atoms, inner[-1] + steps], *support))
    alive = np.flatnonzero(evaluate(edges, (edges[1:] + edges[:-1]) / 2)[0])
    if len(alive) == 0:
        raise ValueError(
            f"The model's density(y, u) is zero around what it draws. {_likeliest_cause(draws)}"
        )
    edges = edges[max(0, alive[0] - 1) : alive[-1] + 3]

    resolved = refine(Panels.between(edges), evaluate, tolerance=1e-11)
    p = resolved.values[0]
    # A density that fades to almost nothing before it ends has underflowed, not stopped.
    faint = p[p > 0][[0, -1]] * width < 1e-20
    open_ends = bool(faint[0] and support[0] == -np.inf), bool(faint[1] and support[1] == np.inf)
    law = Tabulated(resolved, open_ends)
    if len(atoms):
        law.point_masses = Discrete(atoms, *probabilities(density, atoms, projection, start))
    return law, float(resolved.integrals(1)[0, 0] + law.point_masses.p.sum())
