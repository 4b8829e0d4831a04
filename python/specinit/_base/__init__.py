"""Checks, seeds, warnings and progress bars. Every layer may import these."""
