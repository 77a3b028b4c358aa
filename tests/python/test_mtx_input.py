"""Folders with a Matrix Market file and its lists of features and barcodes."""

import gzip
import io

import numpy as np
import pytest
import scipy.io
from support.counts import make_counts
from support.reading import assert_same_counts, assert_same_values, unchanged

COUNTS = make_counts(300, 200)
GENES = list(COUNTS.var.index)
IDS = [f"{gene:05}" for gene in range(200)]
FEATURES = [[gene_id, name, "Gene Expression"] for gene_id, name in zip(IDS, GENES, strict=True)]
NAMES = ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz")


def write_folder(
    folder, names=NAMES, *, matrix=COUNTS.X.T, features=FEATURES, gap="\t", end="\n", pack=True
):
    entries = matrix.tocoo()
    lines = [
        gap.join([str(entries.row[i] + 1), str(entries.col[i] + 1), f"{entries.data[i]:g}"])
        for i in np.random.default_rng(0).permutation(entries.nnz)
    ]
    shape = f"{entries.shape[0]} {entries.shape[1]} {entries.nnz}"
    texts = [
        ["%%MatrixMarket matrix coordinate real general", "%", shape, *lines],
        [gap.join(feature) for feature in features],
        COUNTS.obs.index,
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(names, texts, strict=True):
        stored = "".join(line + end for line in text).encode()
        (folder / name).write_bytes(gzip.compress(stored, 1) if pack else stored)
    return folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"pack": False},
        {"names": ("matrix.mtx", "genes.tsv", "barcodes.tsv")},
        {"names": ("GSM1_a_matrix.mtx.gz", "GSM1_a_features.tsv", "GSM1_a_barcodes.tsv.gz")},
        {"names": ("GSM1_counts.mtx", "GSM2_genes.txt", "GSM3_barcodes.txt"), "pack": False},
        {"gap": " ", "end": "\r\n"},
        {"matrix": COUNTS.X},
        {"features": [[f'"{field}"' for field in feature] for feature in FEATURES]},
    ],
    ids=lambda options: "-".join(options) or "usual",
)
def test_forms(scpipe, tmp_path, options):
    result = scpipe.run(unchanged(write_folder(tmp_path / "in", **options)), ranks=2).read()
    assert_same_counts(result, COUNTS)
    assert result.var.to_dict("list") == {
        "gene_ids": IDS,
        "feature_types": ["Gene Expression"] * 200,
    }


@pytest.mark.parametrize(("fields", "columns"), [(slice(1, 2), []), (slice(2), ["gene_ids"])])
def test_fewer_columns(scpipe, tmp_path, fields, columns):
    features = [feature[fields] for feature in FEATURES]
    result = scpipe.run(unchanged(write_folder(tmp_path / "in", features=features))).read()
    assert_same_counts(result, COUNTS)
    assert list(result.var) == columns


def test_features_that_are_no_genes_are_kept_apart(scpipe, tmp_path):
    features = [[*feature[:2], "CRISPR Guide Capture"] for feature in FEATURES[:7]] + FEATURES[7:]
    run = scpipe.run(unchanged(write_folder(tmp_path / "in", features=features)))
    assert_same_values(run.read().obsm["crispr_guide_capture"], COUNTS.X[:, :7])
    assert list(run.read().var_names) == GENES[7:]
    assert_same_values(run.read().X, COUNTS.X[:, 7:])


def test_several_samples_in_one_folder(scpipe, tmp_path):
    for sample, factor in [("a", 1), ("b", 0.5)]:
        names = [f"{sample}_{name}" for name in NAMES]
        write_folder(tmp_path / "in", names, matrix=COUNTS.X.T * factor)
    for source in ("in", "in/*.mtx*"):
        result = scpipe.run(unchanged(source)).read()
        assert_same_values(result.X[:300], COUNTS.X)
        assert_same_values(result.X[300:], COUNTS.X * 0.5)


def test_a_folder_for_each_genome(scpipe, tmp_path):
    write_folder(tmp_path / "in" / "hg19", matrix=COUNTS.X.T * 2)
    write_folder(tmp_path / "in" / "mm10")
    scpipe.refuses(unchanged("in"), "hg19, mm10", "input.genome")
    assert_same_counts(scpipe.run(unchanged("in", genome="mm10")).read(), COUNTS)


def repacked(change):
    return lambda stored: gzip.compress(change(gzip.decompress(stored)), 1)


def with_last_line(line):
    return repacked(lambda text: text.rstrip().rpartition(b"\n")[0] + b"\n" + line)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        (NAMES[0], lambda stored: stored[:-2000], ["truncated"]),
        (NAMES[0], lambda stored: stored[:-8] + bytes(8), ["damaged"]),
        (NAMES[0], with_last_line(b""), [f"{COUNTS.X.nnz - 1} of the {COUNTS.X.nnz}"]),
        (NAMES[0], with_last_line(b"201 1 1"), [f"line {COUNTS.X.nnz + 3}", "row 201"]),
        (NAMES[0], repacked(lambda text: text.replace(b" 300 ", b" 300 99999999")), ["too small"]),
        (NAMES[0], repacked(lambda text: text.replace(b" 300 ", b" 30000000000 ")), ["has 300"]),
        (
            NAMES[1],
            repacked(lambda text: b"ENSG1\tXIST\tGene Expression\n" + text),
            ["201 lines", "header line"],
        ),
        (NAMES[2], lambda stored: stored[:-20], ["truncated"]),
        (NAMES[2], lambda stored: b"", ["has 0"]),
    ],
)
def test_faults(scpipe, tmp_path, name, damage, words):
    path = write_folder(tmp_path / "in") / name
    path.write_bytes(damage(path.read_bytes()))
    assert not scpipe.refuses(unchanged("in"), name, *words, ranks=2).output.exists()


def test_nan_names_the_cell(scpipe, tmp_path):
    path = write_folder(tmp_path / "in") / NAMES[0]
    path.write_bytes(with_last_line(b"1 42 nan")(path.read_bytes()))
    scpipe.refuses(unchanged("in"), "cell41", "NaN")


def test_a_missing_list(scpipe, tmp_path):
    (write_folder(tmp_path / "in") / NAMES[2]).unlink()
    scpipe.refuses(unchanged("in"), "needs barcodes.tsv")


@pytest.mark.parametrize(
    ("name", "gene", "gene_id"),
    [
        ("BL6_GEX", "Xkr4", "ENSMUSG00000051951"),
        ("filtered_feature_bc_matrix", "CH507-9B2.2", "ENSG00000279493"),
        ("int-ids", "Pwwp4b", "574405"),
        ("test_10X_duplicate_gene_names", "Arl8b", "ENSMUSG00000030105"),
    ],
)
def test_public_folders(scpipe, shared_data, name, gene, gene_id):
    folder = shared_data / "formats" / name
    stored = next(folder.glob("matrix.mtx*")).read_bytes()
    text = gzip.decompress(stored) if stored.startswith(b"\x1f\x8b") else stored
    result = scpipe.run(unchanged(folder)).read()
    assert_same_values(result.X, scipy.io.mmread(io.BytesIO(text), spmatrix=False).T)
    assert (result.var_names[0], result.var["gene_ids"].iloc[0]) == (gene, gene_id)
    assert result.var_names.is_unique
