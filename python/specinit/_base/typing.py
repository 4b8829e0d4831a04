"""Short names for the types in signatures."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Elementwise: TypeAlias = Callable[[Array], Any]
Field: TypeAlias = Literal["real", "complex"]
Seed: TypeAlias = "int | np.random.SeedSequence | np.random.Generator | None"
Stream: TypeAlias = tuple[int, int]
