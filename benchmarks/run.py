"""Times specinit beside its opponents, checks the answers, and prints Markdown tables.

python benchmarks/run.py                     every section
python benchmarks/run.py matrix estimate     some of them
"""

import argparse
import importlib
import os

SECTIONS = {
    "sampling": "spectral",
    "matrix": "spectral",
    "estimate": "spectral",
    "integers": "corners",
    "corners": "corners",
    "streaming": "spectral",
    "alternating": "spectral",
    "limits": "machine",
    "costs": "costs",
    "inputs": "inputs",
    "helpers": "helpers",
    "growth": "growth",
    "memory": "scale",
    "curves": "prediction",
    "trials": "prediction",
    "phase": "phase",
    "thresholds": "phase",
    "noise": "phase",
    "detectors": "instruments",
    "scans": "instruments",
    "mirrors": "instruments",
    "fibres": "instruments",
    "signals": "many",
    "cameras": "many",
    "completion": "low_rank",
    "high_rank": "low_rank",
    "sparsest": "low_rank",
    "ratings": "low_rank",
    "sensing": "low_rank",
    "cluster": "scale",  # last, because Dask sets OMP_NUM_THREADS for all later child processes
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--ratings", help="the ratings.csv of MovieLens ml-latest-small")
    parser.add_argument(
        "--avx2", action="store_true", help="AVX2 for us, Haswell kernels for NumPy"
    )
    parser.add_argument("--threads", help="for both sides")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")

    # These must be settled before NumPy loads. Left set, the first two can halve its speed.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    if options.avx2:
        os.environ.update(SPECINIT_ISA="avx2", OPENBLAS_CORETYPE="Haswell")
    if options.threads:
        os.environ.update(OMP_NUM_THREADS=options.threads, OPENBLAS_NUM_THREADS=options.threads)

    importlib.import_module("specinit").show_config()
    for name in options.sections or SECTIONS:
        section = getattr(importlib.import_module(SECTIONS[name]), name)
        section(options.ratings) if name == "ratings" else section()


if __name__ == "__main__":
    main()
