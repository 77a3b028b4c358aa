"""Drawn matrices, shardings, storage forms, stages and launches, against scanpy and each other.

$SCPIPE_SEEDS sets how many are drawn.
"""

import os
import random

import numpy as np
import pandas as pd
import pytest
from support.counts import Counts, make_counts
from support.h5ad import assert_identical
from support.oracle import Replay, dense

SEEDS = int(os.environ.get("SCPIPE_SEEDS", "16"))


def draw_counts(draw):
    cells, genes = draw.randint(150, 900), draw.randint(150, 450)
    counts = make_counts(cells, genes, depth=draw.uniform(1, 6), seed=draw.getrandbits(32))
    counts.X *= draw.choice([1, 1, 1, 0.5, 500])  # fractions, and counts beyond 16 bits
    for row in draw.sample(range(cells), draw.choice([0, 3])):  # empty, with stored zeros
        counts.X.data[counts.X.indptr[row] : counts.X.indptr[row + 1]] = 0
    return counts


def write_list_parquet(counts, path, draw):
    ends = counts.X.indptr[1:-1] if len(counts.obs) else []
    lists = {"genes": counts.X.indices.astype(np.int64) + 3, "expressions": counts.X.data}
    frame = counts.obs.assign(**{name: np.split(flat, ends) for name, flat in lists.items()})
    frame.to_parquet(path, row_group_size=draw.choice([50, 1000]))
    return path


def write_h5ad(counts, path, draw, shuffle_genes):
    if shuffle_genes:
        order = draw.sample(range(len(counts.var)), len(counts.var))
        counts = Counts(counts.X[:, order], counts.obs, counts.var.iloc[order])
    whole = (counts.X.data % 1 == 0).all()
    dtype = draw.choice(["f4", "f8", *(["i4", "u8"] if whole else [])])
    form = draw.choice(["csr", "csr", "csc", "dense"])
    return counts.write(path, form, dtype, draw.choice([None, "gzip", "lzf"]))


def draw_input(draw, counts, folder):
    """Writes the counts as uneven shards, some perhaps empty, and returns the config's `input`."""
    cells = len(counts.obs)
    cuts = sorted(
        draw.choice([0, *draw.sample(range(cells), 5)]) for _ in range(draw.randint(0, 4))
    )
    paths = []
    for number, (begin, end) in enumerate(zip([0, *cuts], [*cuts, cells], strict=True)):
        shard = counts.rows(slice(begin, end))
        if end > begin and draw.random() < 0.25:
            paths.append(write_list_parquet(shard, folder / f"{number}.parquet", draw))
        else:
            paths.append(write_h5ad(shard, folder / f"{number}.h5ad", draw, number > 0))
    if all(path.suffix == ".h5ad" for path in paths):
        return paths
    table = counts.var.rename_axis("gene_symbol").reset_index()
    table.assign(token_id=table.index + 3).to_parquet(folder / "genes.parquet")
    return {"paths": paths, "genes": folder / "genes.parquet"}


class StageDrawer:
    """Draws stages that make sense after those before, with bounds that suit the data by then."""

    def __init__(self, draw, counts):
        self.draw = draw
        self.replay = Replay(counts, [])
        self.stages = []
        self.centred = self.logged = self.normalized = False

    def add(self):
        adata = self.replay.adata
        marked = adata.var.get("highly_variable", pd.Series(True, adata.var_names)).sum()
        uncentred = not self.centred
        weights = {
            self.qc_metrics: 2,
            self.filter_cells: 2 * (adata.n_obs > 100),
            self.filter_genes: 2 * (adata.n_vars > 80),
            self.flag_outliers: "total_counts" in adata.obs,
            self.normalize_total: 2 * (uncentred and not self.logged),
            self.log1p: 4 * (uncentred and not self.logged),
            self.highly_variable_genes: 3 * (adata.n_vars > 120),
            self.scale: 1 + self.logged,
            self.pca: 2 * (marked > 15),
            self.kmeans: 3 * ("X_pca" in adata.obsm),
        }
        (method,) = self.draw.choices(list(weights), list(weights.values()))
        self.stages.append({method.__name__: method()})
        self.replay.apply(self.stages[-1])

    def some_of(self, **options):
        return {key: value for key, value in options.items() if self.draw.random() < 0.5}

    def bound(self, axis, detected):
        """A bound that up to a fifth fail. It lies between two values, out of rounding's reach."""
        counts = self.replay.whole("counts").X if axis == 1 else self.replay.adata.layers["counts"]
        values = dense(counts)
        name = self.draw.choice(["counts", detected])
        totals = np.sort((values if name == "counts" else values > 0).sum(axis=axis))
        side, share = self.draw.choice(["min", "max"]), self.draw.uniform(0, 0.2)
        total = totals[int((share if side == "min" else 1 - share) * (len(totals) - 1))]
        if name != "counts":
            return {f"{side}_{name}": int(total)}
        return {f"{side}_counts": max(0, round(total) + (-0.73 if side == "min" else 0.73))}

    def qc_metrics(self):
        if self.centred:
            return {"log1p": False, "expr_type": "scaled"}
        return self.some_of(qc_vars={"some": "[27]$"}, percent_top=[3, 20])

    def filter_cells(self):
        condition = self.draw.choice(["age >= 25", "age != 50", "cell_type != 'type 1'"])
        return self.draw.choice([self.bound(1, "genes"), {"where": [condition]}])

    def filter_genes(self):
        return self.bound(0, "cells") | self.some_of(where=["ribo == False"])

    def flag_outliers(self):
        rule = self.draw.choice([2.13, {"above": 1.57}, {"below": 1.31}])
        return {"nmads": {"total_counts": rule, "age": 1.77}} | self.some_of(by="batch")

    def normalize_total(self):
        self.normalized = True
        excluding = {"exclude_highly_expressed": True, "max_fraction": 0.2137}
        return self.some_of(target_sum=1e4, key_added="factor") | self.draw.choice([{}, excluding])

    def log1p(self):
        self.logged = True
        return self.some_of(base=2)

    def highly_variable_genes(self):
        flavors = ["seurat_v3", "seurat_v3_paper"]
        if self.logged and "unscaled" not in self.replay.adata.layers:
            # cell_ranger's bin edges fall on means, and without normalizing many are tied.
            flavors += ["seurat", "cell_ranger" if self.normalized else "seurat"] * 2
        options = {"flavor": self.draw.choice(flavors), "n_top_genes": self.draw.randint(30, 60)}
        return options | self.some_of(batch_key="batch", subset=True)

    def scale(self):
        options = self.some_of(max_value=self.draw.choice([2, 10]), zero_center=False)
        self.centred |= options.get("zero_center", True)
        return options

    def pca(self):
        return {"n_comps": self.draw.randint(2, 10), "zero_center": self.draw.random() < 0.8}

    def kmeans(self):
        # Named, since genes may have been chosen anew since the PCA.
        options = {"n_clusters": self.draw.randint(2, 6), "tol": 0, "use_rep": "X_pca"}
        return options | self.some_of(n_pcs=2, n_init=2)


def draw_stages(draw, counts):
    """A list of stages for which scanpy has one clear answer, and that answer."""
    while True:
        drawer = StageDrawer(draw, counts)
        try:
            for _ in range(draw.randint(3, 10)):
                drawer.add()
        except ValueError as error:
            if "Bin edges must be unique" not in str(error) and "near singular" not in str(error):
                raise
        else:
            if not drawer.replay.has_near_tie:
                return drawer.stages, drawer.replay


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_drawn_run(scpipe, tmp_path, backend, seed):
    draw = random.Random(seed)
    counts = draw_counts(draw)
    stages, replay = draw_stages(draw, counts)
    output = {"x": draw.choice(["final", "final", "unscaled"]), "keep_counts": draw.random() < 0.5}
    config = {"input": draw_input(draw, counts, tmp_path), "output": output, "stages": stages}
    print(stages)

    alone = scpipe.run(config, backend=backend)
    found = alone.read()
    found.var = found.var.drop(columns="token_id", errors="ignore")  # of the gene table
    replay.assert_matches(found, **output)
    config["resources"] = {"threads": draw.randint(1, 3)}
    together = scpipe.run(config, backend=backend, ranks=draw.randint(2, 5))
    assert_identical(alone.output, together.output)
