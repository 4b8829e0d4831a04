"""The numerics of the high-dimensional limit, below the models and the public theory.

A model describes its `Law`. A law and a T become `Atoms`, and atoms give the `Equations` of
Theorem 1. docs/theory.md has the mathematics. The source is Lu and Li, "Spectral Initialization for
Nonconvex Estimation: High-Dimensional Limit and Phase Transitions".

The tolerances here are multiples of double precision's rounding, and the grids are by trial. They
belong to their formulas, and tests/theory checks them against closed forms and other quadrature.
"""
