"""What is installed, and what it runs on."""

import platform
from importlib.metadata import version

from . import __version__, _native


def show_config() -> None:
    """Print the version, the instruction set, the threads, and NumPy's and SciPy's BLAS.

    Examples
    --------
    >>> import specinit as si
    >>> si.show_config()  # doctest: +ELLIPSIS
    specinit ... on Python ...
    instruction set: ...
    """
    import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that it is listed)
    from threadpoolctl import threadpool_info

    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    print(f"specinit {__version__} on Python {platform.python_version()}, {versions}")
    print(f"instruction set: {_native.instruction_set} (of {', '.join(_native.SUPPORTED)})")
    print(f"threads: {_native.core.max_threads()}")
    libraries = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')}, "
        f"{pool['num_threads']} threads)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    print(f"BLAS: {'; '.join(libraries) or 'the system library'}")
