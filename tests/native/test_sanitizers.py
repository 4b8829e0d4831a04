import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from specinit import _native
from support import ROOT

FLAGS = {"baseline": [], "avx2": ["-march=x86-64-v3"], "avx512": ["-march=x86-64-v4"]}


def test_kernels_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    sources = [path for path in ROOT.glob("cpp/*/*.cpp") if path.parent.name != "bindings"]
    sources.append(ROOT / "tests/native/check_kernels.cpp")

    def run(variant):
        command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O1", "-fopenmp", *FLAGS[variant]]
        command += [
            "-fsanitize=address,undefined",
            "-fno-sanitize-recover=all",
            f"-I{ROOT / 'cpp'}",
        ]
        subprocess.run([*command, *sources, "-o", tmp_path / variant], check=True)
        environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
        return subprocess.run(
            [tmp_path / variant, "40"], capture_output=True, text=True, env=environment
        )

    # The narrowest and the widest vectors. Only the first has plain loads at the ends of rows.
    with ThreadPoolExecutor() as pool:
        for done in pool.map(run, {"baseline", _native.SUPPORTED[-1]}):
            assert (done.returncode, done.stdout) == (0, "40 rounds passed\n"), done.stderr
