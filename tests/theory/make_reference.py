"""Computes the values in reference.json again, for the models, T and ratios that it lists.

    python tests/theory/make_reference.py

It shares no numerics with the package: it sums on a fixed grid that is told where every jump lies,
and solves each equation by bisection.
"""

import json
import re
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit

from specinit import models, preprocess

PATH = Path(__file__).with_name("reference.json")
NAMES = {**vars(models), **vars(preprocess), "np": np}
LOG_GAPS = np.linspace(-27, 25, 209)  # of lambda - tau


def rule(low, high, jumps):
    """Gauss-Legendre nodes and weights, on panels that shrink towards each jump from both sides."""
    near = np.outer([-1, 1], np.geomspace(1e-15, 0.5, 50)).ravel()
    edges = np.r_[np.linspace(low, high, 150), np.add.outer(jumps, near).ravel(), jumps]
    edges = np.unique(edges.clip(low, high))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def law(model, numbers):
    """Values of y, their masses p, and q = E[|s|^2; y]. Any of `numbers` may be a jump."""
    r, p = rule(0, 13, np.r_[0, np.sqrt(numbers), numbers] / model.norm)
    p *= 2 * stats.norm.pdf(r) if model.field == "real" else 2 * r * np.exp(-r * r)
    u = model.norm * r
    if isinstance(model, models.Logistic):
        one = (expit(u + model.bias) + expit(-u + model.bias)) / 2
        y, chances = np.arange(2.0), np.array([1 - one, one])
    elif isinstance(model, models.Binary):
        y, chances = np.arange(2.0), np.array([1 - model.probability(u), model.probability(u)])
    elif isinstance(model, models.Poisson):
        y = np.arange(250.0)
        chances = stats.poisson.pmf(y[:, None], u * u)
    elif model.noise:
        y, widths = rule(-10 * model.noise, 70, np.r_[0, numbers])
        r, p = rule(0, 9, [])
        p *= 2 * stats.norm.pdf(r)
        chances = widths[:, None] * stats.norm.pdf(y[:, None], r * r, model.noise)
    else:
        return u * u, p, p * r * r
    return y, chances @ p, chances @ (p * r * r)


def limits(z, p, q, tau, ratios):
    """Theorem 1 and Proposition 1, in the notation of docs/theory.md."""
    unit = tau or np.abs(z).max()

    def at(t):
        c = z / (unit * np.exp(t) + (tau - z))
        lam = tau + unit * np.exp(t)
        return {"A": c @ (q - p), "B": c**2 @ p, "C": c**2 @ q, "lam": lam, "c": c @ p, "cv": c @ q}

    table = [at(t) for t in LOG_GAPS]

    def roots(function):
        values = np.array([function(row) for row in table])
        cells = np.flatnonzero(values[:-1] * values[1:] < 0)
        return [at(brentq(lambda t: function(at(t)), *LOG_GAPS[[i, i + 1]])) for i in cells]

    def excess(row):
        return row["A"] - row["B"] - 1e-12 * abs(row["c"])  # rounding error is no transition

    critical = table[:1] * bool(excess(table[0]) > 0) + roots(excess)
    found = {"critical_ratios": [1 / row["A"] for row in critical]}
    found |= {"alpha": ratios, "rho": [], "lambda1": [], "lambda2": []}
    for alpha in ratios:
        edge = [table[0], *roots(lambda row, alpha=alpha: row["B"] - 1 / alpha)][-1]
        spike = [table[0], *roots(lambda row, alpha=alpha: row["A"] - 1 / alpha)][-1]
        bulk = 0 if tau == 0 and edge is table[0] else edge["lam"] * (1 / alpha + edge["c"])
        apart, gain = spike["lam"] > edge["lam"], spike["A"] - spike["B"]
        found["rho"].append(gain / (gain + spike["C"]) if apart else 0)
        found["lambda1"].append(spike["lam"] * spike["cv"] if apart else bulk)
        found["lambda2"].append(bulk)
    return found


def computed(case):
    model, text = eval(case["model"], NAMES), f"{case['model']} {case['T']}"
    numbers = [float(number) for number in re.findall(r"\d+\.?\d*(?:e-\d+)?", text)]
    y, p, q = law(model, np.unique([*numbers, 1 / 11]))
    y, p, q = y[p > 0], p[p > 0], q[p > 0]
    names, unbounded = {key: case[key] for key in ("model", "T")}, y.max() > 20 * model.norm**2
    if case["T"] is None:
        z = 1 - p / np.maximum(q, 1e-150 * p)
        threshold = 1 / np.sum((q - p) ** 2 / p)
        rho = limits(z, p, q, 1 if unbounded else z.max(), case["alpha"])["rho"]
        return names | {"weak_threshold": threshold, "alpha": case["alpha"], "optimal_rho": rho}
    T = eval(case["T"], NAMES)
    tau = max(0, T(y).max(), T(np.array([1e100 if unbounded else y[0]]))[0])
    return names | limits(T(y), p, q, tau, case["alpha"])


if __name__ == "__main__":
    lines = [json.dumps(computed(case)) for case in json.loads(PATH.read_text())]
    PATH.write_text("[\n" + ",\n".join(lines) + "\n]\n")
