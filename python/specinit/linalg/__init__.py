"""Linear algebra and optimisation that know nothing of y, or of the kinds of A.

A block of b vectors of length n is a C-contiguous (b, n) array in double precision.
"""
