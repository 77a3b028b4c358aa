"""The benchmark runs, at a hundredth of its size. Its times are not judged here."""

import json
import os
import subprocess
import sys

from support.launch import PROGRAM, ROOT, mpirun


def benchmark(tmp_path, cases):
    path = tmp_path / "figures.json"
    options = ["--scale", "0.01", "--json", path, "--folder", tmp_path, "--program", PROGRAM]
    search = os.pathsep.join([os.path.dirname(mpirun(1)[0]), os.environ["PATH"]])
    command = [sys.executable, ROOT / "bench" / "run.py", *cases, *options]
    subprocess.run(command, check=True, env=os.environ | {"PATH": search})
    return json.loads(path.read_text())


def test_the_benchmark_writes_its_figures(tmp_path):
    cases = ["cpu_100k", "cpu_100k_400MB", "gpu_100k_no_x"]
    report = benchmark(tmp_path, cases)
    assert sorted([*report["cases"], *report["skipped"]]) == cases
    limited = report["cases"]["cpu_100k_400MB"]
    assert limited["cells"] == 1000
    assert limited["same_bits"] is True
    assert 0 < limited["stage_seconds"]["pca"] < limited["median_seconds"]
    assert min(report["bare"][f"{what}_gb_per_s"] for what in ("read", "write", "all_reduce")) > 0


def test_the_labs_jobs_run_on_the_benchmarks_own_input(tmp_path):
    jobs = {"samples": "harmony", "screen": "rank_genes_groups", "readme_16_files": "kmeans"}
    report = benchmark(tmp_path, [f"cpu_100k_{job}" for job in jobs])
    for job, last_stage in jobs.items():
        figures = report["cases"][f"cpu_100k_{job}"]
        assert last_stage in figures["stage_seconds"] and figures["output_gb"] > 0
    assert report["cases"]["cpu_100k_readme_16_files"]["bare_write_seconds"] > 0


def test_other_formats_in_and_out(tmp_path):
    cases = ["cpu_100k", "cpu_100k_zarr", "cpu_100k_readme_to_zarr", "*_20k_csv"]
    figures = benchmark(tmp_path, cases)["cases"]
    assert figures["cpu_100k_zarr"]["same_bits"] is True
    assert "kmeans" in figures["cpu_100k_readme_to_zarr"]["stage_seconds"]
    assert figures["pandas_20k_csv"]["times_as_long"] > 0


def test_scanpy_runs_the_same_stages_and_sizes_are_compared(tmp_path):
    report = benchmark(tmp_path, ["cpu_100k_screen", "scanpy_100k_screen", "cpu_tenfold_repeats*"])
    peer, own = (report["cases"][f"{who}_100k_screen"] for who in ("scanpy", "cpu"))
    assert peer["times_as_long"] == round(peer["median_seconds"] / own["median_seconds"], 2)
    assert peer["output_gb"] > 0
    assert report["cases"]["cpu_tenfold_repeats"]["growth"].keys() == {
        "median_seconds",
        "peak_host_gb",
    }
