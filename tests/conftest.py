import os

import pytest

from specinit import _native

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(params=_native.SUPPORTED)
def every_variant(request):
    """Runs a test once for each instruction set that this CPU supports."""
    before = _native.instruction_set
    _native.select(request.param)
    yield request.param
    _native.select(before)
