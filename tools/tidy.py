#!/usr/bin/env python3
"""Runs clang-tidy on C++ and CUDA files, on every core: tidy.py BUILD_FOLDER FILE..."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def preprocessor_flags(command: str, folder: Path) -> list[str]:
    """The definitions and include folders of a GCC or nvcc command, which clang can share."""
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "--options-file":
            flags += preprocessor_flags((folder / next(words)).read_text(), folder)
        elif word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith("-isystem="):
            flags += word.split("=", 1)
        elif word.startswith(("-D", "-I")):
            flags.append(word)
    return flags


def cache_entry(build: Path, name: str) -> str:
    cache = (build / "CMakeCache.txt").read_text()
    return str(re.findall(rf"^{name}:\w+=(.*)$", cache, re.MULTILINE)[0])


def cuda_flags(build: Path) -> list[str]:
    """What clang needs to parse CUDA with the toolkit that the build found."""
    nvcc = cache_entry(build, "CMAKE_CUDA_COMPILER")
    # nvcc may be a link or a wrapper, so it is asked where its toolkit and headers are.
    steps = subprocess.run(
        [nvcc, "--dryrun", "-c", "any.cu"], capture_output=True, text=True, check=True
    ).stderr
    toolkit = Path(re.findall(r"^#\$ _HERE_=(.*)$", steps, re.MULTILINE)[-1]).parent
    includes = re.findall(r'"-I([^"]+)"', steps)[0]
    return [
        *("-x", "cuda", "--cuda-host-only", "-nocudalib", "-Wno-unknown-cuda-version"),
        f"--cuda-path={toolkit}",
        *("-isystem", includes, "-isystem", f"{includes}/cccl"),
    ]


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    flags = {
        Path(entry["file"]).resolve(): preprocessor_flags(
            entry["command"], Path(entry["directory"])
        )
        for entry in json.loads((build / "compile_commands.json").read_text())
    }
    has_cuda = any(file.suffix == ".cu" for file in flags)
    cuda = cuda_flags(build) if has_cuda else []
    # For the files that this build leaves out, such as the fuzz targets.
    usual = [*flags[ROOT / "core/mpi_communicator.cpp"], *flags[ROOT / "tests/unit/main.cpp"]]
    # conda's compiler looks in its environment unasked, so its commands don't name it.
    conda = cache_entry(build, "SCPIPE_CONDA_PREFIX")
    common = ["-std=c++20", *(["-isystem", f"{conda}/include"] if conda else [])]

    def is_clean(file: Path) -> bool:
        if (file.parent.name == "cuda" or file.suffix == ".cu") and not has_cuda:
            print(f"skipped {file}: the build has no CUDA", flush=True)
            return True
        command = ["clang-tidy", "--quiet", str(file), "--", *common, *flags.get(file, usual)]
        if file.suffix == ".cu":
            command += cuda
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        failed = list(pool.map(is_clean, files)).count(False)
    print(f"clang-tidy: findings in {failed} of {len(files)} files")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
