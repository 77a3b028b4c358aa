"""Times commands, and describes the machine."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py


@dataclass
class Timing:
    seconds: float
    peak_host_gb: float  # of the largest process
    log: str


# A child's peak memory starts at its parent's, so the command gets a small parent of its own.
PARENT = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def timed(command: Sequence[str | Path], cores: int | None = None) -> Timing:
    parent = [sys.executable, "-S", "-c", PARENT, str(cores or os.cpu_count())]
    done = subprocess.run([*parent, *command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr}")
    seconds, peak_kib = map(float, done.stdout.split())
    return Timing(seconds, peak_kib * 1024 / 1e9, done.stderr)


def bare_write(folder: Path, sizes: list[int], sync: bool) -> float:
    """The seconds that files of these sizes take to write, with a thread for each."""
    piece = memoryview(os.urandom(1 << 21))

    def write(file: IO[bytes], size: int) -> None:
        os.posix_fallocate(file.fileno(), 0, size)
        for offset in range(0, size, len(piece)):
            file.write(piece[: size - offset])
        if sync:
            os.fsync(file.fileno())

    with ExitStack() as stack, ThreadPoolExecutor(len(sizes)) as pool:
        files = [
            stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=folder)) for _ in sizes
        ]
        start = time.perf_counter()
        list(pool.map(write, files, sizes))
        return time.perf_counter() - start


def _ask_gpu(field: str) -> list[str]:
    return ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]


@contextmanager
def watching_gpu_memory(report: dict[str, Any]) -> Iterator[None]:
    """Samples what the whole card holds, so the driver's and the libraries' shares count too."""
    before = float(subprocess.check_output(_ask_gpu("memory.used")))
    with tempfile.TemporaryFile("w+") as samples:
        watcher = subprocess.Popen([*_ask_gpu("memory.used"), "--loop-ms=50"], stdout=samples)
        try:
            yield
        finally:
            watcher.terminate()
            watcher.wait()
        samples.seek(0)
        peak = max(map(float, samples.read().split()), default=before)
    report["peak_gpu_gb"] = round((peak - before) * 2**20 / 1e9, 2)


def hardware() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    gpu = None
    if shutil.which("nvidia-smi"):
        answer = subprocess.run(_ask_gpu("name"), capture_output=True, text=True, check=False)
        gpu = answer.stdout.strip() if answer.returncode == 0 else None
    return {
        "cpu": next((line.partition(": ")[2] for line in lines if "model name" in line), None),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
        "gpu": gpu,
    }


def digest(path: Path) -> str:
    """Of every value but the record of the run."""
    total = hashlib.sha256()

    def add(name: str, element: Any) -> None:
        if not isinstance(element, h5py.Dataset) or name.startswith("uns/scpipe"):
            return
        total.update(name.encode())
        if not element.shape:
            total.update(repr(element[()]).encode())
            return
        step = 1 << 20
        for first in range(0, len(element), step):
            values = element[first : first + step]
            for part in [values[key] for key in values.dtype.names or ()] or [values]:
                total.update(b"\0".join(part.flat) if part.dtype == object else part.tobytes())

    with h5py.File(path) as file:
        file.visititems(add)
    return total.hexdigest()
