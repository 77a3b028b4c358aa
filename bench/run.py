"""Makes the inputs, runs the cases that this machine allows, and writes the figures as JSON."""

import argparse
import fnmatch
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import yaml
import zarr
from cases import CASES, SCORED_GENES, Case
from inputs import Inputs, Shape, files_of, remove
from measure import Timing, bare_write, digest, hardware, timed, watching_gpu_memory

HERE = Path(__file__).resolve().parent
# What uns/scpipe/seconds holds beside the stages' own work.
NOT_COMPUTE = ("start", "load", "output")
ON_GPU = ("cuda", "rapids_singlecell")


def mpirun(ranks: int) -> list[str]:
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]


class Benchmark:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options = folder, options
        self.inputs = Inputs(folder, options.program, options.generator)
        self.output = folder / "output.h5ad"
        self.report: dict[str, Any] = {
            "hardware": hardware(),
            "input": options.generator.name if options.generator else "scpipe simulate",
            "cases": {},
            "skipped": {},
        }

    def obstacle(self, case: Case) -> str | None:
        machine = self.report["hardware"]
        ours = sum(path.lstat().st_size for path in self.folder.rglob("*"))
        if (case.backend in ON_GPU or "cuda" in case.script) and not machine["gpu"]:
            return "there is no GPU"
        if case.script and not importlib.util.find_spec(case.backend):
            return f"{case.backend} is not installed"
        if machine["memory_gb"] < case.memory_gb * self.options.scale:
            return f"it needs {case.memory_gb} GB of memory"
        if shutil.disk_usage(self.folder).free + ours < case.disk_gb * 1e9 * self.options.scale:
            return f"it needs {case.disk_gb} GB of disk"
        return None

    def shape(self, case: Case) -> Shape:
        return Shape(round(case.cells * float(self.options.scale)), case.genes)

    def command(self, case: Case) -> list[str | Path]:
        source = self.inputs.setting(self.shape(case), case.form, case.links)
        if case.script:
            name, *arguments = case.script
            files = [case.backend, source["paths"], self.output]
            return [sys.executable, HERE / name, *files, *arguments]
        if case.added_to:
            with h5py.File(self.inputs.path(self.shape(case), "plain")) as file:
                names = file["var/_index"].asstr()[SCORED_GENES]
            (self.folder / "genes.txt").write_text("\n".join(names))
        if case.reference:
            plain = {"paths": str(self.inputs.path(self.shape(case), "plain"))}
            fit = replace(case, stages=case.reference, output={"path": "reference.h5ad"})
            timed(self.scpipe_command(fit, plain))
        return self.scpipe_command(case, source)

    def scpipe_command(self, case: Case, source: dict[str, Any]) -> list[str | Path]:
        config = {
            "input": source,
            "output": {"path": str(self.output), "x": case.x, "sync": False, **case.output},
            "resources": {"backend": case.backend, **case.resources},
            "stages": case.stages,
        }
        path = self.folder / "config.yaml"
        path.write_text(yaml.safe_dump(config))
        launcher = mpirun(case.ranks) if case.ranks > 1 else []
        return [*launcher, self.options.program, "run", path, "--log-level", "debug"]

    def outputs(self) -> list[Path]:
        """Only what a case writes, since --folder may hold other files."""
        patterns = (
            "output.h5ad",
            "output.shard-*.h5ad",
            "output.zarr",
            "output.html",
            "output.parquet",
        )
        return [path for pattern in patterns for path in sorted(self.folder.glob(pattern))]

    def remove_outputs(self) -> None:
        for path in self.outputs():
            remove(path)

    def output_bytes(self) -> list[int]:
        """Linked files count once."""
        stats = [[file.stat() for file in files_of(path)] for path in self.outputs()]
        return [sum({stat.st_ino: stat.st_size for stat in own}.values()) for own in stats]

    def once(self, case: Case, command: list[str | Path]) -> tuple[Timing, dict[str, float]]:
        self.remove_outputs()
        timing = timed(command, case.cores)
        if not (written := self.outputs()):
            return timing, {}
        first = written[0]
        with nullcontext(zarr.open_group(first)) if first.is_dir() else h5py.File(first) as file:
            stages = file.get("uns/scpipe/seconds", file.get("uns/seconds", {}))
            seconds = {name: float(stages[name][()]) for name in stages}
        if case.times_itself:
            timing.seconds = sum(seconds.values())
        return timing, seconds

    def run(self, case: Case, compared: bool) -> dict[str, Any]:
        command = self.command(case)
        figures: dict[str, Any] = {"cells": self.shape(case).cells * case.links}
        # Watching the GPU's memory could disturb a short run, so that gets a run of its own.
        watch = watching_gpu_memory(figures) if case.backend in ON_GPU else nullcontext()
        with watch:
            runs = [self.once(case, command)]
        if case.backend == "cuda" and case.repeats > 1:
            runs.clear()
        while len(runs) < case.repeats:
            runs.append(self.once(case, command))

        stages = {name: statistics.median(run[1][name] for run in runs) for name in runs[0][1]}
        figures |= {
            "median_seconds": round(statistics.median(run[0].seconds for run in runs), 3),
            "seconds": [round(run[0].seconds, 3) for run in runs],
            "peak_host_gb": round(max(run[0].peak_host_gb for run in runs), 3),
            "output_gb": sum(self.output_bytes()) / 1e9,
            "stage_seconds": {name: round(seconds, 3) for name, seconds in stages.items()},
            "log": runs[-1][0].log.splitlines(),
        }
        if stages:
            compute = sum(seconds for name, seconds in stages.items() if name not in NOT_COMPUTE)
            figures["compute_seconds"] = round(compute, 3)
        if case.added_to in self.report["cases"]:
            without = self.report["cases"][case.added_to]["median_seconds"]
            figures["added_seconds"] = round(figures["median_seconds"] - without, 3)
        if case.beside in self.report["cases"]:
            own = self.report["cases"][case.beside]["median_seconds"]
            figures["times_as_long"] = round(figures["median_seconds"] / own, 2)
        if case.tenth in self.report["cases"]:
            before = self.report["cases"][case.tenth]
            figures["growth"] = {
                key: round(figures[key] / before[key], 1)
                for key in ("median_seconds", "peak_host_gb", "peak_gpu_gb")
                if before.get(key)
            }
        if compared:
            figures["digest"] = digest(self.output)
        if case.same_bits_as in self.report["cases"]:
            figures["same_bits"] = (
                figures["digest"] == self.report["cases"][case.same_bits_as]["digest"]
            )
        sizes = self.output_bytes()
        self.remove_outputs()
        if case.against_disk:
            bare = bare_write(self.folder, sizes, case.output.get("sync", False))
            figures["bare_write_seconds"] = round(bare, 3)
        return figures

    def bare_rates(self, case: Case) -> dict[str, Any]:
        command = [
            self.options.program.with_name("scpipe_rates"),
            self.inputs.path(self.shape(case), "plain"),
            self.folder,
        ]
        rates: dict[str, Any] = {}
        for launcher in ([], mpirun(2)):
            rates |= json.loads(subprocess.check_output([*launcher, *command]))
        return rates

    def run_all(self, wanted: list[Case]) -> None:
        cases = []
        for case in wanted:
            if reason := self.obstacle(case):
                self.report["skipped"][case.name] = reason
            else:
                cases.append(case)
        largest = max(
            (case for case in cases if case.form == "plain"),
            key=lambda case: case.cells,
            default=None,
        )
        for index, case in enumerate(cases):
            to_come = [other.form for other in cases[index + 1 :] if other.cells == case.cells]
            self.inputs.make(self.shape(case), case.form, to_come)
            compared = any(
                case.name in (other.name, other.same_bits_as)
                for other in cases
                if other.same_bits_as
            )
            figures = self.report["cases"][case.name] = self.run(case, compared)
            if case is largest:
                self.report["bare"] = self.bare_rates(case)
            if case.form != "plain" and case.form not in to_come:
                self.inputs.remove(self.shape(case), case.form)
            shown = (
                "median_seconds",
                "added_seconds",
                "times_as_long",
                "bare_write_seconds",
                "growth",
                "compute_seconds",
                "peak_host_gb",
                "peak_gpu_gb",
                "same_bits",
            )
            print(
                f"{case.name:28}",
                *(f"{key}={figures[key]}" for key in shown if key in figures),
                flush=True,
            )
            self.save()
        self.save()

    def save(self) -> None:
        self.options.json.write_text(json.dumps(self.report, indent=1) + "\n")


def main() -> int:
    build = HERE.parent / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="names or globs; all by default")
    parser.add_argument(
        "--json", type=Path, default=build / "bench.json", help="where the figures go"
    )
    parser.add_argument(
        "--folder", type=Path, help="keeps the plain inputs; a temporary one by default"
    )
    parser.add_argument(
        "--generator",
        type=Path,
        help="a script with --cells, --genes, --plain and --gzip, in place of scpipe simulate",
    )
    parser.add_argument("--repeats", type=int, help="runs of each case, in place of its own number")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every number of cells")
    parser.add_argument("--program", type=Path, default=os.environ.get("SCPIPE", build / "scpipe"))
    options = parser.parse_args()
    # The build's own Python package.
    sys.path.append(str(options.program.resolve().parent / "python"))
    os.environ["PYTHONPATH"] = os.pathsep.join([sys.path[-1], os.environ.get("PYTHONPATH", "")])
    names = [case.name for case in CASES]
    for pattern in options.cases:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no case matches {pattern}; choose from {', '.join(names)}")
    wanted = [
        replace(case, repeats=options.repeats or case.repeats)
        for case in CASES
        if any(fnmatch.fnmatch(case.name, each) for each in options.cases)
    ]

    with nullcontext(options.folder) if options.folder else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        benchmark = Benchmark(Path(folder).resolve(), options)
        benchmark.run_all(wanted)
    for name, reason in benchmark.report["skipped"].items():
        print(f"{name:28} skipped: {reason}")
    print(f"The figures are in {options.json}")
    return int(
        any(figures.get("same_bits") is False for figures in benchmark.report["cases"].values())
    )


if __name__ == "__main__":
    sys.exit(main())
