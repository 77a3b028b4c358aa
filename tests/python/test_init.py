"""`scpipe init`, and then `scpipe run` on its config as it stands."""

import os

import anndata
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_array_equal
from support import parquet
from support.counts import counts_of, make_counts
from support.layouts import as_in_the_tutorial, saved

pytestmark = pytest.mark.filterwarnings("ignore")

# For each of the public files that init can't serve, a word of its reason.
REFUSED = {
    "nan.h5ad": "NaN",
    "v0.11.4.h5ad": "no matrix",
    "multiple_genomes.h5": "--genome",
    "mdata_axis0.h5mu": "--modality",
}
MAIN_FILES = {
    "pbmc3k.h5ad": ("^MT-", None),
    "pbmc_facs.h5ad": ("^MT-", None),
    "kang_ctrl_stim.h5ad": (None, "stim"),
    "formats/seuratdisk_counts.h5ad": ("^MT-", None),
    "formats/BL6_GEX": ("^mt-", None),
}


def stages_of(config):
    entries = [{entry: {}} if isinstance(entry, str) else entry for entry in config["stages"]]
    stages = {}
    for entry in entries:
        for name, options in entry.items():
            stages.setdefault(name, options)
    return stages


def init(scpipe, *arguments):
    return yaml.safe_load(scpipe.command("init", *arguments).stdout)


def init_and_run(scpipe, *arguments):
    path = scpipe.folder / "made.yaml"
    scpipe.command("init", *arguments, "-o", path, "--force")
    config = yaml.safe_load(path.read_text())
    scpipe.run(path)
    assert (scpipe.folder / config["output"]["report"]).stat().st_size > 0
    return config, anndata.read_h5ad(scpipe.folder / config["output"]["path"])


@pytest.mark.parametrize("name", MAIN_FILES)
def test_public_data(scpipe, shared_data, name):
    config, adata = init_and_run(scpipe, shared_data / name)
    stages = stages_of(config)
    pattern, batch = MAIN_FILES[name]
    assert stages["qc_metrics"].get("qc_vars", {}).get("mt") == pattern
    assert stages["highly_variable_genes"].get("batch_key") == batch
    assert adata.obs["leiden"].nunique() > 1 and adata.n_obs > 100
    assert "X_umap" in adata.obsm and "rank_genes_groups" in adata.uns


def test_every_other_public_file_runs_or_is_refused_with_a_reason(scpipe, shared_data):
    paths = {*shared_data.glob("*.h5ad"), *(shared_data / "formats").iterdir()}
    paths -= {shared_data / name for name in MAIN_FILES}
    assert len(paths) > 15
    for path in sorted(paths):
        if path.name in REFUSED:
            result = scpipe.command("init", path, status=2)
            assert REFUSED[path.name] in result.log and not result.stdout
        else:
            assert init_and_run(scpipe, path)[1].n_obs > 0, path
    several = shared_data / "formats" / "multiple_genomes.h5"
    assert init_and_run(scpipe, several, "--genome", "hg19_chr21")[1].n_obs > 0


def test_counts_in_a_layer_symbols_in_a_column_and_a_batch(scpipe, tmp_path):
    counts = make_counts(300, 400)
    counts.var.index = [f"ENSMUSG{number:011}" for number in range(400)]
    source = counts.to_anndata()
    source.layers["spliced"] = source.X.sign()
    source.layers["raw_counts"] = source.X
    source.X = source.X.log1p()
    source.write_h5ad(tmp_path / "mouse.h5ad")
    config, adata = init_and_run(scpipe, "mouse.h5ad")
    stages = stages_of(config)
    assert config["input"] == {"paths": ["mouse.h5ad"], "matrix": "layers/raw_counts"}
    assert stages["qc_metrics"]["qc_vars"]["mt"] == {"column": "symbol", "match": "^mt-"}
    assert stages["highly_variable_genes"]["batch_key"] == "batch"
    assert adata.n_obs > 270
    kept = source[adata.obs_names, adata.var_names]
    assert_array_equal(adata.layers["counts"].toarray(), kept.layers["raw_counts"].toarray())


def test_each_sample_is_cut_for_itself_and_batches_are_corrected(scpipe, tmp_path):
    counts = make_counts(1200, 500)
    del counts.obs["batch"]
    is_mito = counts.var.index.str.startswith("MT-")
    rich = counts.rows(slice(1000, None))
    shift = np.random.default_rng(0).choice([1, 3], 500) * np.where(is_mito, 16, 1)
    rich.X = rich.X.multiply(shift).tocsr().astype("f4")
    counts.rows(slice(1000)).write(tmp_path / "usual.h5ad")
    rich.write(tmp_path / "rich.h5ad")
    config, adata = init_and_run(scpipe, "usual.h5ad", "rich.h5ad")
    assert stages_of(config)["scrublet"]["batch_key"] == "sample"
    assert (adata.obs["sample"] == "rich").sum() > 170
    assert adata.obs.groupby("sample")["pct_counts_mt"].median()["rich"] > 20
    table = pd.crosstab(adata.obs["leiden"], adata.obs["sample"])
    assert table["rich"][table["usual"] == 0].sum() == 0


def test_scanpys_tutorial_output_starts_from_raw(scpipe, tmp_path):
    adata = as_in_the_tutorial(make_counts(300, 400).to_anndata())
    config, result = init_and_run(scpipe, saved(adata, tmp_path / "a.h5ad"))
    assert config["input"]["matrix"] == "raw" and result.n_vars > 350
    adata.raw = None
    config, result = init_and_run(scpipe, saved(adata, tmp_path / "a.h5ad"))
    assert next(iter(stages_of(config))) == "pca" and result.n_obs == 300


def test_a_batch_of_one_cell_is_only_suggested(scpipe, tmp_path):
    counts = make_counts(90, 300)
    counts.obs["batch"] = pd.Categorical(["a"] * 89 + ["b"])
    config, _ = init_and_run(scpipe, counts.write(tmp_path / "a.h5ad"))
    assert "batch_key" not in stages_of(config)["highly_variable_genes"]
    assert '# batch_key: "batch"' in (tmp_path / "made.yaml").read_text()


@pytest.mark.parametrize(
    ("change", "first_stage"), [(np.log1p, "filter_cells"), (lambda values: values - 0.5, "pca")]
)
def test_processed_values_are_not_processed_again(scpipe, tmp_path, change, first_stage):
    values = change(make_counts(60, 50).X.toarray())
    config, adata = init_and_run(scpipe, counts_of(values).write(tmp_path / "a.h5ad"))
    stages = list(stages_of(config))
    assert stages[0] == first_stage and "log1p" not in stages and "X_pca" in adata.obsm


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (4, 4), (12, 3), (12, 300), (150, 4)])
def test_tiny_files(scpipe, tmp_path, shape):
    values = np.random.default_rng(0).integers(1, 9, shape)
    assert init_and_run(scpipe, counts_of(values).write(tmp_path / "a.h5ad"))[1].shape == shape


def test_empty_droplets_do_not_lower_the_threshold(scpipe, tmp_path):
    rng = np.random.default_rng(0)
    values = np.vstack([rng.poisson(2, (250, 600)), rng.poisson(0.01, (3000, 600))])
    config = init(scpipe, counts_of(values).write(tmp_path / "a.h5ad"))
    assert stages_of(config)["filter_cells"]["min_genes"] == 200


def test_a_folder_of_mixed_files_twice(scpipe, tmp_path):
    counts = make_counts(90, 300)
    del counts.obs["batch"]
    parquet.write_genes(counts, tmp_path / "gene_metadata.parquet")
    parquet.write(parquet.list_table(counts.rows(slice(45))), tmp_path / "a.parquet")
    by_id = counts.rows(slice(45, 90))
    by_id.var = pd.DataFrame(
        {"feature_name": counts.var.index}, [f"ENSG{g:011}" for g in range(300)]
    )
    by_id.write(tmp_path / "b.h5ad")
    first, adata = init_and_run(scpipe, ".")
    assert set(adata.obs["sample"]) == {"a", "b"} and adata.n_vars > 250
    assert stages_of(first)["highly_variable_genes"]["batch_key"] == "sample"
    second = init(scpipe, ".")
    assert len(second["input"]["paths"]) == 2
    assert second["output"]["path"] != first["output"]["path"]


def test_many_files_become_a_glob_unless_it_would_match_more(scpipe, tmp_path):
    first = make_counts(5, 20).write(tmp_path / "data" / "0.h5ad")
    for number in range(1, 40):
        os.link(first, first.with_stem(str(number)))
    config, adata = init_and_run(scpipe, "data")
    assert config["input"]["paths"] == ["data/*.h5ad"] and adata.obs["sample"].nunique() == 40
    assert init(scpipe, ".")["input"]["paths"] == [f"{tmp_path}/data/*.h5ad"], "beside the result"
    assert len(init(scpipe, "data/1*")["input"]["paths"]) == 11
    scpipe.command("init", "data", "-o", "data/inside.yaml")
    assert "*" not in (tmp_path / "data" / "inside.yaml").read_text()


def test_awkward_names_stay_text(scpipe, tmp_path):
    counts = make_counts(40, 30)
    column = 'a: "b" #\\\n- {c}\x1b\u2028'
    counts.var = pd.DataFrame({column: [f"{name}\nversion: 2" for name in counts.var.index]})
    counts.var.index = [f"g{number}" for number in range(30)]
    name = '~ [é] {shard}: "x" #\\\n*.h5ad'
    config, adata = init_and_run(scpipe, counts.write(tmp_path / name))
    assert config["input"]["paths"] == [f"./{name}"] and "version" not in config
    assert stages_of(config)["qc_metrics"]["qc_vars"]["mt"]["column"] == column
    assert adata.var["mt"].sum() == 2


def test_files_that_do_not_belong_together(scpipe, tmp_path):
    counts = make_counts(20, 30)
    counts.write(tmp_path / "a.h5ad")
    counts_of(counts.X.log1p()).write(tmp_path / "logged.h5ad")
    counts.var = pd.DataFrame(index=[f"other{number}" for number in range(30)])
    counts.write(tmp_path / "other.h5ad")
    assert "only logged values" in scpipe.command("init", "a.h5ad", "logged.h5ad", status=2).log
    assert "no gene in common" in scpipe.command("init", "a.h5ad", "other.h5ad", status=2).log


def test_nothing_is_overwritten(scpipe, tmp_path):
    data = make_counts(20, 30).write(tmp_path / "a.h5ad")
    before = data.read_bytes()
    (tmp_path / "c.yaml").write_text("mine")
    assert "--force" in scpipe.command("init", data, "-o", "c.yaml", status=2).log
    assert (tmp_path / "c.yaml").read_text() == "mine"
    assert "no config" in scpipe.command("init", data, "-o", data, "--force", status=2).log
    assert data.read_bytes() == before
    assert init(scpipe, "a.h5ad")["input"]["paths"] == [str(data)]


def test_two_configs_in_one_folder_write_different_files(scpipe, tmp_path):
    outputs = set()
    for name in "ab":
        data = make_counts(20, 30).write(tmp_path / name / "matrix.h5ad")
        scpipe.command("init", data, "-o", f"{name}.yaml")
        outputs.add(yaml.safe_load((tmp_path / f"{name}.yaml").read_text())["output"]["path"])
    assert len(outputs) == 2


def test_many_shallow_cells_are_not_taken_for_empty_droplets(scpipe, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.poisson(0.2 * rng.lognormal(0, 0.6, (20_000, 1)), (20_000, 600))
    config = init(scpipe, counts_of(values).write(tmp_path / "a.h5ad"))
    kept = (values > 0).sum(1) >= stages_of(config)["filter_cells"]["min_genes"]
    assert kept.mean() > 0.9


def test_a_sheet_that_does_not_fit_its_files(scpipe, tmp_path):
    for name in "ab":
        make_counts(40, 30, seed=ord(name)).write(tmp_path / f"{name}.h5ad")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("weeks,sample,path\n31,s1,a.h5ad\n45,s2,b.h5ad\n")
    assert init(scpipe, sheet)["input"]["samples"]["id"] == "sample"
    sheet.write_text("patient,SampleID,path\np,s1,a.h5ad\nq,s2,b.h5ad\n")
    assert init(scpipe, sheet)["input"]["samples"]["id"] == "SampleID"
    sheet.write_text("sample_site,sample,path\ngut,s1,a.h5ad\nlung,s2,b.h5ad\n")
    assert init(scpipe, sheet)["input"]["samples"]["id"] == "sample"
    sheet.write_text("sample,batch\na,x\nb,y\n")
    assert "rename it in the sheet" in scpipe.command("init", sheet, status=2).log
    sheet.write_text("sample,weeks\na,31\nb,45\nc,50\n")
    assert "'c'" in scpipe.command("init", sheet, status=2).log
