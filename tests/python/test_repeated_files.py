"""No cell is counted twice, whatever earlier runs left beside the inputs."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from support.counts import make_counts
from support.makers import write

BULK = {"aggregate": {"by": "batch", "path": "data/bulk.h5ad"}}


@pytest.fixture
def data(scpipe, tmp_path):
    """Two samples of 100 cells, with a run's output and pseudobulk beside them."""
    counts = make_counts(200, 60)
    for name, first in (("a", 0), ("b", 100)):
        counts.rows(slice(first, first + 100)).write(tmp_path / "data" / f"{name}.h5ad")
    scpipe.run({"input": "data/*.h5ad", "output": "data/first.h5ad", "stages": [BULK]})
    return tmp_path / "data"


@pytest.mark.parametrize("moved", [False, True])
def test_a_pattern_leaves_out_earlier_results(scpipe, tmp_path, data, moved):
    if moved:
        data = shutil.move(data, tmp_path / "elsewhere")
    result = scpipe.run({"input": data / "*.h5ad"}, ranks=2)
    assert list(result.read().obs_names) == [f"cell{number}" for number in range(200)]
    assert "first.h5ad" in result.warnings and "bulk.h5ad" in result.warnings


@pytest.mark.parametrize("name", ["first.h5ad", "bulk.h5ad"])
def test_naming_one_beside_its_source_stops(scpipe, data, name):
    scpipe.refuses({"input": [data / "a.h5ad", data / name]}, name)


def test_two_results_of_one_input(scpipe, data):
    for name in ("one", "two"):
        scpipe.run({"input": data / "a.h5ad", "output": f"tries/{name}.h5ad"})
    scpipe.refuses({"input": "tries/*.h5ad"}, "one.h5ad", "two.h5ad")
    assert "leave one out" in scpipe.command("init", "tries", status=2).log


def test_results_of_different_inputs_are_joined(scpipe, data):
    for name in "ab":
        scpipe.run({"input": data / f"{name}.h5ad", "output": f"each/{name}.h5ad"})
    assert scpipe.run({"input": "each/*.h5ad"}).read().n_obs == 200


def test_init_leaves_them_out_when_the_shell_names_them(scpipe, data):
    made = scpipe.command("init", *sorted(data.iterdir())).stdout
    assert yaml.safe_load(made)["input"]["paths"] == [str(data / "a.h5ad"), str(data / "b.h5ad")]
    assert "first.h5ad is left out" in made and "bulk.h5ad is left out" in made


def test_inputs_that_were_renamed_since(scpipe, data):
    for name in "ab":
        (data / f"{name}.h5ad").rename(data / f"sample_{name}.h5ad")
    assert scpipe.run({"input": data / "*.h5ad"}).read().n_obs == 200


def test_plates_of_one_name_and_size_are_different_inputs(scpipe, tmp_path):
    for seed, plate in enumerate("ab"):
        wells = np.random.default_rng(seed).integers(1, 9, (12, 20))
        table = pd.DataFrame(wells, [f"A{n}" for n in range(12)], [f"G{n}" for n in range(20)])
        source = {"paths": write(tmp_path / plate / "counts.csv", table.to_csv()), "cells": "rows"}
        scpipe.run({"input": source, "output": f"done/{plate}.h5ad"})
    assert scpipe.run({"input": "done/*.h5ad"}).read().n_obs == 24
