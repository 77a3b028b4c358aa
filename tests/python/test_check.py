"""`scpipe check`: every mistake at once, or else the plan."""

import re
import shutil

import h5py
import pytest
from support.launch import NCCL_ON_ONE_GPU
from support.pipelines import PIPELINES

UNITS = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def check(scpipe, config, *flags, status=0):
    return scpipe.command("check", scpipe.write_config(config), *flags, status=status)


def size_after(words, text):
    number, unit = re.search(rf"{words} ([\d.]+) (\w+)", text).groups()
    return float(number) * UNITS[unit]


def test_every_mistake_at_once(scpipe, counts_file):
    config = f"""\
input: {counts_file}
output: {{path: out.h5ad, compresion: gzip}}
stages:
  - qc_metrics: {{qc_vars: {{mt: "^MT-"}}}}
  - filter_cells: {{where: ["pct_count_mt < 5"]}}
  - normalise_total: {{target_summ: 1e4}}
  - log1p
  - hvg: {{flavor: seurat_v4, batch_key: btch}}
  - pcaa: {{n_comps: -3}}
  - kmeans: {{use_rep: X_pac}}
  - annotate_obs: {{key: batch}}
"""
    log = check(scpipe, config, status=2).log
    found = re.findall(r"run1\.yaml:(\d+): (.*)", log)
    expected = [
        (2, "'compression'"),
        (5, "'pct_counts_mt'"),
        (6, "'normalize_total'"),
        (6, "'target_sum'"),
        (8, "'seurat_v3'"),
        (8, "'batch'"),
        (9, "'pca'"),
        (9, "at least 1"),
        (10, "'X_pca'"),
        (11, "needs 'table'"),
    ]
    assert len(found) == len(expected), log
    for (line, message), (right_line, words) in zip(found, expected, strict=True):
        assert int(line) == right_line and words in message, log


def test_a_missing_input_is_one_mistake_among_the_others(scpipe):
    log = check(scpipe, "input: gone.h5ad\noutput: out.h5ad\nstages: [pcaa]\n", status=2).log
    assert re.search(r"yaml:1: .*gone\.h5ad", log)
    assert re.search(r"yaml:3: .*'pca'", log)


def test_the_plan_is_that_of_the_run(scpipe, counts_file):
    config = scpipe.write_config(
        {"input": counts_file, "output": "new/out.h5ad", "stages": PIPELINES["workload"]}
    )
    before = set(scpipe.folder.rglob("*"))
    plan = scpipe.command("check", config, "--backend", "cpu").stdout
    assert set(scpipe.folder.rglob("*")) == before
    assert re.search(r"pass 1 +qc_metrics, filter_cells, filter_genes\n", plan)
    assert re.search(r"then +kmeans\n", plan)

    log = scpipe.run(config).log
    assert re.search(r"Plan +(.*)", plan)[1] == re.search(r"plan: (.*)", log)[1]
    written = (scpipe.folder / "new" / "out.h5ad").stat().st_size
    assert 0.7 < size_after("h5ad: about", plan) / written < 1.4


def within(counts_file, backend, setting, megabytes):
    resources = {setting: f"{megabytes}MB", "backend": backend}
    return {"input": counts_file, "stages": PIPELINES["workload"], "resources": resources}


def least_megabytes(scpipe, counts_file, backend, setting, ranks):
    config = within(counts_file, backend, setting, 1)
    refusal = check(scpipe, config, "--ranks", ranks, status=2).log
    return int(re.search(rf"yaml:\d+: .*{setting} of at least (\d+)MB", refusal)[1])


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_memory_that_it_names_is_enough(scpipe, counts_file, backend, ranks):
    least = least_megabytes(scpipe, counts_file, backend, "host_memory", ranks)
    scpipe.run(within(counts_file, backend, "host_memory", least), ranks=ranks, backend=backend)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_gpu_memory_that_it_names_is_enough(scpipe, counts_file, cuda, ranks):
    least = least_megabytes(scpipe, counts_file, cuda, "gpu_memory", ranks)
    config = within(counts_file, cuda, "gpu_memory", least)
    scpipe.run(config, ranks=ranks, backend=cuda, wrapper=NCCL_ON_ONE_GPU)


def test_the_gpu_memory_counts_cuda_and_nccl(scpipe, counts_file):
    alone, together = (
        least_megabytes(scpipe, counts_file, "cuda", "gpu_memory", ranks) for ranks in (1, 2)
    )
    assert alone > 900 and together > alone + 1600


def test_it_reads_no_matrix(scpipe, tmp_path, counts_file):
    damaged = shutil.copy(counts_file, tmp_path / "damaged.h5ad")
    with h5py.File(damaged, "r+") as file:
        file["X/indices"][:] = -7
    config = {"input": damaged, "stages": PIPELINES["workload"]}
    assert "has no mistake" in check(scpipe, config).stdout
    scpipe.refuses(config, "can't be read")


def test_a_gpu_job_can_be_checked_without_a_gpu(scpipe, counts_file):
    config = {"input": counts_file, "resources": {"backend": "cuda"}, "stages": ["scale", "pca"]}
    assert re.search(
        r"each of 8 ranks.*\n.* on the GPU", check(scpipe, config, "--ranks", 8).stdout
    )


@pytest.mark.parametrize("command", ["check", "run"])
def test_outputs_that_collide(scpipe, counts_file, command):
    for output, words in [
        ({"path": "a.h5ad", "report": "a.h5ad"}, "it is also the output"),
        ({"path": "a.h5ad", "summary": counts_file}, "it is also the input"),
        ({"path": f"{counts_file}/below.h5ad"}, "can't write the output"),
    ]:
        config = scpipe.write_config({"input": counts_file, "output": output})
        assert words in scpipe.command(command, config, status=2).log


def test_more_components_than_chosen_genes(scpipe, counts_file):
    stages = ["log1p", {"hvg": {"n_top_genes": 20}}, {"pca": {"n_comps": 21}}]
    config = {"input": counts_file, "stages": stages}
    assert re.search(r"yaml:\d+: pca: n_comps is 21, and only 20", check(scpipe, config).warnings)
    scpipe.refuses(config, "have at most 20")


def test_a_share_of_counts_that_qc_was_not_asked_for(scpipe, counts_file):
    stages = ["qc_metrics", {"filter_cells": {"where": ["pct_counts_mt < 5"]}}]
    log = check(scpipe, {"input": counts_file, "stages": stages}, status=2).log
    assert "qc_metrics with 'mt' in qc_vars" in log
