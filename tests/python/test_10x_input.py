"""Cell Ranger's .h5 files."""

import warnings

import h5py
import numpy as np
import pytest
import scanpy
from support.counts import make_counts
from support.reading import assert_same_counts, assert_same_values, unchanged

COUNTS = make_counts(300, 200)
NAMES = COUNTS.var.index.to_numpy().astype("S")
IDS = np.array([f"ENSG{gene}" for gene in range(200)], "S")


def write_matrix(group, matrix, dtype="i4", order="descending"):
    rng = np.random.default_rng(0)
    rows = np.split(np.arange(matrix.nnz), matrix.indptr[1:-1])
    arrange = {"ascending": np.sort, "descending": np.flip, "shuffled": rng.permutation}[order]
    entries = np.concatenate([arrange(row) for row in rows])
    options = {"compression": "gzip", "shuffle": True}
    group.create_dataset("data", data=matrix.data[entries].astype(dtype), **options)
    group.create_dataset("indices", data=matrix.indices[entries].astype("i8"), **options)
    group["indptr"] = matrix.indptr.astype("i8")
    group["shape"] = np.array(matrix.shape[::-1], "i4")
    group["barcodes"] = COUNTS.obs.index.to_numpy().astype("S")


def write_v3(path, matrix=COUNTS.X, features=None, **options):
    usual = {"feature_type": ["Gene Expression"] * 200, "genome": ["GRCh38"] * 200}
    with h5py.File(path, "w") as file:
        write_matrix(file.create_group("matrix"), matrix, **options)
        for name, values in ({"name": NAMES, "id": IDS} | usual | (features or {})).items():
            file[f"matrix/features/{name}"] = np.array(values, "S")
        file["matrix/features/_all_tag_keys"] = np.array(["genome"], "S")
    return path


def assert_as_in_scanpy(result, path, **options):
    with warnings.catch_warnings(action="ignore"):
        expected = scanpy.read_10x_h5(path, **options)
    expected.var_names_make_unique()
    assert_same_counts(result, expected)
    assert result.var.to_dict("list") == expected.var.to_dict("list")
    assert result.obs.to_dict("list") == expected.obs.to_dict("list")


@pytest.mark.parametrize("order", ["ascending", "descending", "shuffled"])
def test_features_that_are_no_genes_are_kept_apart(scpipe, tmp_path, order):
    types = np.where(np.arange(200) % 5 == 1, "Antibody Capture", "Gene Expression")
    path = write_v3(tmp_path / "in.h5", features={"feature_type": types}, order=order)
    run = scpipe.run(unchanged(path), ranks=2)
    adata = run.read()
    assert_same_values(adata.obsm.pop("antibody_capture"), COUNTS.X[:, types != "Gene Expression"])
    assert len(adata.uns.pop("antibody_capture")["var"]) == 40
    assert_as_in_scanpy(adata, path)


def test_a_file_without_genes_is_read_whole(scpipe, tmp_path):
    run = scpipe.run(
        unchanged(write_v3(tmp_path / "in.h5", features={"feature_type": ["Peaks"] * 200}))
    )
    assert "200 'Peaks'" in run.warnings
    assert_same_counts(run.read(), COUNTS)


def test_float_values(scpipe, tmp_path):
    path = write_v3(tmp_path / "in.h5", COUNTS.X / 4, dtype="f4")
    assert_same_values(scpipe.run(unchanged(path)).read().X, COUNTS.X / 4)


def test_probes(scpipe, tmp_path):
    path = write_v3(tmp_path / "in.h5", features={"gene_id": IDS[::-1]})
    with h5py.File(path, "r+") as file:
        file["matrix/filtered_barcodes"] = np.arange(300) % 3 == 0
        file["matrix/features/filtered_probes"] = np.arange(200) % 2 == 0
        file["matrix/features/target_sets/panel"] = np.arange(7)
    assert_as_in_scanpy(scpipe.run(unchanged(path)).read(), path)


def test_several_genomes_in_one_matrix(scpipe, tmp_path):
    path = write_v3(tmp_path / "in.h5", features={"genome": ["hg19"] * 120 + ["mm10"] * 80})
    both = scpipe.run(unchanged(path))
    assert "input.genome" in both.warnings
    assert_as_in_scanpy(both.read(), path)
    assert_as_in_scanpy(scpipe.run(unchanged(path, genome="mm10")).read(), path, genome="mm10")
    scpipe.refuses(unchanged(path, genome="mm9"), "no genome 'mm9'", "hg19, mm10")


def test_cell_ranger_2(scpipe, tmp_path):
    path = tmp_path / "in.h5"

    def add_genome(name, genes):
        with h5py.File(path, "a") as file:
            write_matrix(file.create_group(name), COUNTS.X[:, genes].sorted_indices())
            file[name].update(gene_names=NAMES[genes], genes=IDS[genes])

    add_genome("hg19", slice(120))
    assert_as_in_scanpy(scpipe.run(unchanged(path)).read(), path)
    add_genome("mm10", slice(120, 200))
    scpipe.refuses(unchanged(path), "in.h5", "input.genome", "hg19, mm10")
    assert_as_in_scanpy(scpipe.run(unchanged(path, genome="mm10")).read(), path, genome="mm10")


def test_faults(scpipe, tmp_path):
    path = write_v3(tmp_path / "in.h5")
    with h5py.File(path, "r+") as file:
        file["matrix/indices"][COUNTS.X.indptr[250]] = 200
    scpipe.refuses(unchanged(path), "in.h5", "cell250", "gene index 200")
    with h5py.File(path, "r+") as file:
        file["matrix/shape"][0] = 2_000_000_000
    scpipe.refuses(unchanged(path), "in.h5", "2000000000 genes", "limit")
    scpipe.refuses(unchanged(write_v3(path, features={"name": NAMES[:9]})), "name has 9 entries")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GSE164378_RNA_ADT_3P_P1_subsetted.h5", {}),
        ("filtered_feature_bc_matrix.h5", {}),
        ("multiple_genomes.h5", {"genome": "hg19_chr21"}),
    ],
)
def test_public_files(scpipe, shared_data, name, options):
    path = shared_data / "formats" / name
    assert_as_in_scanpy(scpipe.run(unchanged(path, **options)).read(), path, **options)


def test_doublets_are_scored_in_each_library(scpipe, tmp_path):
    paths = [write_v3(tmp_path / f"{name}.h5") for name in "ab"]
    stages = [{"scrublet": {"n_prin_comps": 5}}]
    scpipe.refuses({"input": paths, "stages": stages}, "input.shard_key")
    adata = scpipe.run({"input": {"paths": paths, "shard_key": "lane"}, "stages": stages}).read()
    assert set(adata.uns["scrublet"]["batches"]) == {"a", "b"}
