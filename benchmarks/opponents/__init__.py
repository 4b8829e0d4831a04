"""What users would run instead of specinit, in NumPy and SciPy."""
