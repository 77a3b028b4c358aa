#!/usr/bin/env python3
"""Runs clang-tidy on C++ and CUDA files, on every core: tidy.py BUILD_FOLDER FILE..."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^#include "(.*)"', re.MULTILINE)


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


def compiled_together(build: Path) -> list[tuple[list[Path], list[str]]]:
    """The files of each of the build's translation units, and its flags."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        members = [file]
        if file.parent.name == "Unity":
            members = [Path(name).resolve() for name in INCLUDE.findall(file.read_text())]
        units.append((members, preprocessor_flags(entry["command"], Path(entry["directory"]))))
    return units


def findings_in(files: list[Path], flags: list[str]) -> str:
    """Checks the files as one text, which parses their headers once and keeps all of them the main
    file. Their order is not the build's, so none can lean on the includes of another."""
    lines: list[str] = []
    places: list[str] = []
    for file in reversed(files):
        # The directive starts the check for repeated includes anew.
        own = [*file.read_text().split("\n"), "#undef SCPIPE_NEXT_FILE"]
        lines += own
        places += [f"{file}:{number + 1}" for number in range(len(own))]
    with tempfile.NamedTemporaryFile("w", suffix=files[0].suffix) as joined:
        joined.write("\n".join(lines))
        joined.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", joined.name]
        result = subprocess.run(
            [*command, "--", *flags], capture_output=True, text=True, check=False
        )
    if result.returncode == 0:
        return ""
    place = re.compile(rf"{re.escape(joined.name)}:(\d+)")
    return place.sub(lambda found: places[int(found[1]) - 1], result.stdout + result.stderr)


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    units = compiled_together(build)
    flags = {file: own for members, own in units for file in members}
    has_cuda = any(file.suffix == ".cu" for file in flags)
    cuda = cuda_flags(build) if has_cuda else []
    # For the files that this build leaves out, such as the fuzz targets.
    usual = [*flags[ROOT / "core/mpi_communicator.cpp"], *flags[ROOT / "tests/unit/main.cpp"]]
    # conda's compiler looks in its environment unasked, so its commands don't name it.
    conda = cache_entry(build, "SCPIPE_CONDA_PREFIX")
    common = ["-std=c++20", *(["-isystem", f"{conda}/include"] if conda else [])]

    groups = [[file for file in members if file in files] for members, _ in units]
    groups = [group for group in groups if group] + [[file] for file in files if file not in flags]
    groups.sort(key=lambda group: -sum(file.stat().st_size for file in group))

    def is_clean(group: list[Path]) -> bool:
        file = group[0]
        if (file.parent.name == "cuda" or file.suffix == ".cu") and not has_cuda:
            print(f"skipped {file}: the build has no CUDA", flush=True)
            return True
        own = [*common, *flags.get(file, usual), *(cuda if file.suffix == ".cu" else [])]
        findings = findings_in(group, own)
        print(findings, end="", flush=True)
        return not findings

    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        failed = list(pool.map(is_clean, groups)).count(False)
    print(f"clang-tidy: findings in {failed} of {len(groups)} groups of files")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
