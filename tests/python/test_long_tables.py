"""rank_genes_groups within strata, and the tables that scpipe writes."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose
from support.reading import listed
from support.studies import LOGGED, saved, typed_cells


def screen(scpipe, **options):
    cells = typed_cells(900, batches=3, genes=150)
    cells.obs["dose"] = np.arange(900) % 2 * 0.5
    stage = {"groupby": "cell_type", "within": "batch", "path": "de.parquet", **options}
    # One stratum has no cell of type A.
    kept = (cells.obs["batch"] != "b01") | (cells.obs["cell_type"] != "A")
    return {
        "input": saved(cells[kept], scpipe.folder / "in.h5ad"),
        "stages": [*LOGGED, {"rank_genes_groups": stage}],
    }


@pytest.mark.parametrize("reference", ["rest", "A"])
@pytest.mark.parametrize(
    "test",
    [{"method": "t-test"}, {"method": "wilcoxon"}, {"method": "wilcoxon", "tie_correct": True}],
)
def test_each_stratum_is_as_scanpy_has_it_alone(scpipe, backend, reference, test):
    config = screen(scpipe, reference=reference, pts=True, **test)
    result = scpipe.run(config, backend=backend)
    table, logged = pd.read_parquet(scpipe.folder / "de.parquet"), result.read()
    assert "rank_genes_groups" not in logged.uns
    assert ("the reference has 0 cells" in result.warnings) == (reference == "A")
    assert set(table["batch"]) == {"b00", "b02"} | ({"b01"} if reference == "rest" else set())
    for batch, got in table.groupby("batch", observed=True):
        part = logged[logged.obs["batch"] == batch].copy()
        sc.tl.rank_genes_groups(part, "cell_type", reference=reference, pts=True, **test)
        want = sc.get.rank_genes_groups_df(part, None)
        assert list(got.columns[1 : 1 + len(want.columns)]) == list(want.columns)
        both = got.astype({"group": str, "names": str}).merge(
            want.astype({"group": str}), on=["group", "names"]
        )
        assert len(both) == len(want) == len(got)
        for name in want.columns[2:]:
            assert_allclose(both[f"{name}_x"], both[f"{name}_y"], rtol=2e-3, atol=2e-3)
    scpipe.run(config, ranks=3, backend=backend)
    pd.testing.assert_frame_equal(
        pd.read_parquet(scpipe.folder / "de.parquet"), table, check_exact=True
    )


def test_groups_of_several_columns(scpipe):
    config = screen(
        scpipe, groupby=["cell_type", "dose"], reference="B_0.0", within=None, n_genes=5
    )
    scpipe.run(config)
    table = pd.read_parquet(scpipe.folder / "de.parquet")
    del config["stages"][-1]["rank_genes_groups"]["path"]
    got = scpipe.run(config).read()
    assert list(got.obs["cell_type_dose"]) == [
        f"{t}_{d}" for t, d in got.obs[["cell_type", "dose"]].to_numpy()
    ]
    want = sc.get.rank_genes_groups_df(got, None)
    assert len(want) == 7 * 5 and table.astype(str).to_dict("list") == want.astype(str).to_dict(
        "list"
    )
    scpipe.refuses(screen(scpipe, path=None), "add a path")


@pytest.mark.parametrize("reference", ["rest", "0"])
def test_groups_that_dont_fit_at_once_give_the_same(scpipe, backend, reference):
    """Strata take at most 8,192 tests at a time."""
    cells = typed_cells(18_000, genes=30)
    cells.obs["guide"], cells.obs["line"] = np.arange(18_000) % 3000, np.arange(18_000) // 6000
    stage = {
        "groupby": "guide",
        "reference": reference,
        "method": "wilcoxon",
        "within": "line",
        "path": "de.parquet",
    }
    tables = []
    for part in (cells, cells[cells.obs["line"] == 2]):
        config = {
            "input": saved(part, scpipe.folder / "in.h5ad"),
            "stages": [*LOGGED, {"rank_genes_groups": stage}],
        }
        scpipe.run(config, ranks=2, backend=backend)
        tables.append(
            pd.read_parquet(scpipe.folder / "de.parquet").query("line == 2").reset_index(drop=True)
        )
    assert len(tables[0]) >= 2999 * 30
    pd.testing.assert_frame_equal(*tables, check_exact=True)


NAMES = ["=1+1", "+x", "-cmd", "@a", " =b", "-5", 'say "a,b"\tc\nd', "naïve"]


@pytest.mark.parametrize("name", ["cells.csv", "cells.tsv.gz", "cells.parquet"])
def test_the_cells_table(scpipe, name):
    cells = typed_cells(400)
    cells.obs["=name"] = np.resize(NAMES, 400)
    cells.obs["maybe"] = pd.array([1, None] * 200, "Int64")
    cells.obs["level"] = pd.Categorical([3, 5, None, 3] * 100)
    cells.obs["is"], cells.obs["value"] = (
        np.arange(400) % 3 == 0,
        np.resize([0.1, np.nan, 1e-300], 400),
    )
    stages = ["qc_metrics", {"filter_cells": {"min_genes": 200}}]
    config = {
        "input": saved(cells, scpipe.folder / "in.h5ad"),
        "output": {"obs": name},
        "stages": stages,
    }
    want = scpipe.run(config, ranks=3).read().obs
    assert 50 < len(want) < 400
    if name.endswith("parquet"):
        got = pd.read_parquet(scpipe.folder / name).set_index("cell")
        assert got["cell_type"].dtype == "category"
    else:
        separator = "," if "csv" in name else "\t"
        got = pd.read_csv(
            scpipe.folder / name, sep=separator, index_col="cell", float_precision="round_trip"
        )
        want["=name"] = [f"'{text}" if text in NAMES[:5] else text for text in want["=name"]]
        want = want.rename(columns={"=name": "'=name"})
    assert list(got.index) == list(want.index) and list(got.columns) == list(want.columns)
    for column in want:
        assert listed(got[column]) == listed(want[column]), column
    scpipe.refuses(config | {"output": {"obs": "cells.xls"}}, "output.obs", ".csv")


def test_changed_genes_are_counted_beyond_those_listed(scpipe):
    def tests(**options):
        return scpipe.run(screen(scpipe, **options)).read().uns["rank_genes_groups_table"]["tests"]

    few, whole = tests(n_genes=3), tests()
    assert few["n_up"].min() > 3
    pd.testing.assert_frame_equal(few, whole)


def test_joined_groups_do_not_take_over_a_column(scpipe):
    cells = typed_cells(200, batches=2, genes=50)
    cells.obs["cell_type_batch"] = "mine"
    stage = {"rank_genes_groups": {"groupby": ["cell_type", "batch"]}}
    config = {"input": saved(cells, scpipe.folder / "in.h5ad"), "stages": [*LOGGED, stage]}
    scpipe.refuses(config, "'cell_type_batch'", "rename that column")
