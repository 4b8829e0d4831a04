"""The numerics of the high-dimensional limit, below the models and the public theory.

A model describes its `Law`. A law and a T become `Atoms`, and atoms give the `Equations` of
Theorem 1. docs/theory.md has the mathematics.
"""
