"""Folders and archives as their makers leave them: each cell is read once, under its name."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from support.makers import (
    BARCODES,
    BOTH,
    FEATURE_LINES,
    IDS,
    OTHER_BARCODES,
    SAMPLES,
    SYMBOLS,
    A,
    B,
    C,
    as_anndata,
    as_frame,
    assert_holds,
    assert_reads,
    write,
    write_h5,
    write_mtx,
    write_trio,
)
from support.reading import dense


@pytest.mark.parametrize("inner", ["count", ""])
def test_cell_ranger_multi(scpipe, top, inner):
    write_h5(top / "outs/multi/count/raw_feature_bc_matrix.h5", *BOTH)
    write_h5(top / "outs/filtered_feature_bc_matrix.h5", *BOTH)
    for name, sample in SAMPLES.items():
        folder = top / "outs/per_sample_outs" / name / inner
        write_h5(folder / "sample_filtered_feature_bc_matrix.h5", *sample)
        write_h5(folder / "sample_raw_feature_bc_matrix.h5", *BOTH)
        write_h5(folder / "sample_raw_probe_bc_matrix.h5", *BOTH)
        write_trio(folder / "sample_filtered_feature_bc_matrix", *sample)
        write(folder / "metrics_summary.csv", ["Cells,Reads", '10,"12,345"'])
        write(
            folder / "analysis/pca/projection.csv",
            as_frame().set_axis([f"PC-{n}" for n in range(6)], axis=1).to_csv(),
        )
    assert_reads(scpipe, top, *BOTH, ranks=2)
    assert "only per_sample_outs is read" in scpipe.command("inspect", top).log


def test_cell_rangers_own_analysis_is_no_sample(scpipe, top):
    write_trio(top / "filtered_feature_bc_matrix")
    loadings = pd.DataFrame(B / 7, pd.RangeIndex(1, 11, name="PC"), IDS)
    write(top / "analysis/pca/gene_expression_10_components/components.csv", loadings.to_csv())
    assert_reads(scpipe, top)


def test_starsolo(scpipe, top):
    for kind, matrix in {"GeneFull": A + B, "Gene": A}.items():
        write_trio(top / "Solo.out" / kind / "filtered", matrix)
        write_trio(top / "Solo.out" / kind / "raw", *BOTH)
    velocyto = top / "Solo.out/Velocyto/filtered"
    write(velocyto / "barcodes.tsv", BARCODES)
    write(velocyto / "features.tsv", FEATURE_LINES)
    layers = {"spliced": A, "unspliced": B, "ambiguous": C}
    for name, matrix in layers.items():
        write_mtx(velocyto / f"{name}.mtx", matrix.T)
    assert_reads(scpipe, top)
    assert_reads(scpipe, top / "Solo.out/GeneFull", A + B)
    assert_reads(scpipe, velocyto.parent, A + B + C, **layers)
    assert_reads(scpipe, velocyto / "unspliced.mtx", B)
    chosen = {"paths": velocyto, "matrix": "layers/spliced"}
    assert_holds(scpipe.run({"input": chosen}).read(), A, unspliced=B)


@pytest.mark.parametrize("has_total", [False, True])
def test_kallisto_with_nascent_counts(scpipe, top, has_total):
    layers = {"mature": A[:6], "nascent": B[:6], "ambiguous": C[:6]}
    total = sum(layers.values())
    for kind, factor in {"counts_unfiltered": 2, "counts_filtered": 1}.items():
        sums = {"total": total, "cell": total, "nucleus": total} if has_total else {}
        for name, matrix in (layers | sums).items():
            write_mtx(top / kind / f"cells_x_genes.{name}.mtx", factor * matrix)
        write(top / kind / "cells_x_genes.barcodes.txt", BARCODES[:6])
        write(top / kind / "cells_x_genes.genes.txt", IDS)
        write(top / kind / "cells_x_genes.genes.names.txt", [*SYMBOLS[:5], ""])
        as_anndata().write_h5ad(top / kind / "adata.h5ad")
    found = assert_reads(scpipe, top, total, BARCODES[:6], [*SYMBOLS[:5], IDS[5]], **layers)
    assert list(found.var["gene_ids"]) == IDS


def test_kallisto_with_a_list_of_cells_for_each_matrix(scpipe, top):
    for name, matrix, rows in [("spliced", A, slice(0, 8)), ("unspliced", B, slice(9, 2, -1))]:
        write_mtx(top / f"{name}.mtx", matrix[rows])
        write(top / f"{name}.barcodes.txt", BARCODES[rows])
        write(top / f"{name}.genes.txt", SYMBOLS)
    order = np.array([*range(8), 9, 8])
    spliced, unspliced = A[order] * (order < 8)[:, None], B[order] * (order > 2)[:, None]
    cells = [BARCODES[row] for row in order]
    assert_reads(scpipe, top, spliced + unspliced, cells, spliced=spliced, unspliced=unspliced)


def test_a_square_matrix_of_no_known_maker_is_asked_about(scpipe, top):
    write_mtx(top / "out.mtx", A[:6])
    write(top / "out.barcodes.txt", BARCODES[:6])
    write(top / "out.genes.txt", SYMBOLS)
    scpipe.refuses({"input": top}, "input.cells")
    for side, matrix in {"rows": A[:6], "columns": A[:6].T}.items():
        assert_holds(
            scpipe.run({"input": {"paths": top, "cells": side}}).read(), matrix, BARCODES[:6]
        )


@pytest.mark.parametrize("endings", [["", "-U", "-A"], [""]])
def test_alevin_fry(scpipe, top, endings):
    write_mtx(top / "af_quant/alevin/quants_mat.mtx", np.hstack([A, B, C]))
    write(top / "af_quant/alevin/quants_mat_rows.txt", BARCODES)
    write(
        top / "af_quant/alevin/quants_mat_cols.txt", [id_ + end for end in endings for id_ in IDS]
    )
    assert_reads(scpipe, top, A + B + C, BARCODES, IDS, spliced=A, unspliced=B, ambiguous=C)


@pytest.mark.parametrize("name", ["count_matrix.mtx", "DGE.mtx"])
def test_parse(scpipe, top, name):
    wells = [f"01_02_{n:02}" for n in range(10)]
    for folder, matrix in {
        "all-sample/DGE_filtered": A,
        "all-sample/DGE_unfiltered": B,
        "s1/DGE_filtered": B,
    }.items():
        write_mtx(top / folder / name, matrix)
        genes = pd.DataFrame({"gene_id": IDS, "gene_name": SYMBOLS, "genome": "hg38"})
        genes.to_csv(top / folder / "all_genes.csv", index=False)
        cells = pd.DataFrame({"bc_wells": wells, "sample": "s1", "tscp_count": matrix.sum(1)})
        cells.to_csv(top / folder / "cell_metadata.csv", index=False)
    found = assert_reads(scpipe, top, A, wells)
    assert list(found.obs["tscp_count"]) == list(A.sum(1))
    assert list(found.var) == ["gene_ids", "genome"]


def test_cellbender(scpipe, top):
    write_h5(top / "out.h5", *BOTH)
    write_h5(top / "out_filtered.h5")
    with h5py.File(top / "out_posterior.h5", "w") as file:
        file["posterior_noise_log_probs/log_prob"] = [0.0]
    write(top / "out_cell_barcodes.csv", BARCODES)
    assert_reads(scpipe, top)


@pytest.mark.parametrize(
    "table", ["tissue_positions.parquet", "tissue_positions.csv", "tissue_positions_list.csv"]
)
def test_visium(scpipe, top, table):
    names = [
        "barcode",
        "in_tissue",
        "array_row",
        "array_col",
        "pxl_row_in_fullres",
        "pxl_col_in_fullres",
    ]
    spots = pd.DataFrame(
        [[cell, 1, 0, n, 7, 10 * n] for n, cell in enumerate(BOTH[1])], columns=names
    )[::-1]
    for size, matrix in {"002": B, "008": A, "016": C}.items():
        folder = top / f"outs/binned_outputs/square_{size}um"
        write_h5(folder / "filtered_feature_bc_matrix.h5", matrix)
        text = spots.to_csv(index=False, header="list" not in table)
        write(
            folder / "spatial" / table,
            spots.to_parquet(index=False) if "parquet" in table else text,
        )
    found = assert_reads(scpipe, top, ranks=2)
    assert found.obsm["spatial"].tolist() == [[10 * n, 7] for n in range(10)]
    assert list(found.obs) == names[1:4]


def test_xenium(scpipe, top):
    types = ["Gene Expression"] * 5 + ["Negative Control Probe"]
    write_trio(
        top / "cell_feature_matrix",
        features=list(map("\t".join, zip(IDS, SYMBOLS, types, strict=True))),
    )
    cells = pd.DataFrame(
        {"cell_id": BARCODES, "x_centroid": 1.5, "y_centroid": np.arange(10.0), "cell_area": 4.0}
    )
    cells.to_parquet(top / "cells.parquet")
    write(top / "cells.csv.gz", cells.to_csv(index=False))
    for name in ("transcripts", "cell_boundaries"):
        cells.to_parquet(top / f"{name}.parquet")
    found = assert_reads(scpipe, top, A[:, :5], BARCODES, SYMBOLS[:5])
    assert found.obsm["spatial"][3].tolist() == [1.5, 3] and "cell_area" in found.obs
    assert np.array_equal(found.obsm["negative_control_probe"].toarray(), A[:, 5:])


def test_cosmx(scpipe, top):
    keys = pd.DataFrame({"fov": [1] * 5 + [2] * 5, "cell_ID": [0, 1, 2, 3, 4] * 2})
    write(
        top / "r_exprMat_file.csv",
        keys.join(pd.DataFrame(A, columns=[*SYMBOLS[:5], "NegPrb3"])).to_csv(index=False),
    )
    is_cell = keys["cell_ID"] > 0
    places = keys[is_cell].assign(CenterX_global_px=2.5, CenterY_global_px=range(8))
    write(top / "r_metadata_file.csv", places[::-1].to_csv(index=False))
    names = [f"{cell}_{view}" for view in (1, 2) for cell in (1, 2, 3, 4)]
    found = assert_reads(scpipe, top, A[is_cell, :5], names, SYMBOLS[:5])
    assert found.obsm["spatial"][:, 1].tolist() == list(range(8))
    assert list(found.obs["fov"]) == [1] * 4 + [2] * 4


def test_merscope(scpipe, top):
    ids = pd.Index([str(10**38 + 7 * n) for n in range(10, 0, -1)], name="cell")
    write(top / "cell_by_gene.csv", pd.DataFrame(A, ids, [*SYMBOLS[:5], "Blank-1"]).to_csv())
    places = pd.DataFrame({"center_x": 1.0, "center_y": np.arange(10.0)}, ids.rename("EntityID"))
    write(top / "cell_metadata.csv", places.to_csv())
    assert assert_reads(scpipe, top, A[:, :5], ids, SYMBOLS[:5]).obsm["spatial"][9, 1] == 9


def test_expression_atlas(scpipe, top):
    for kind, matrix in {"counts": A, "normalised_counts": B}.items():
        path = write_mtx(top / f"E-1.aggregated_filtered_{kind}.mtx", matrix.T)
        write(path.with_suffix(".mtx_rows"), [f"{id_}\t{id_}" for id_ in IDS])
        write(path.with_suffix(".mtx_cols"), BARCODES)
    assert_reads(scpipe, top, A, BARCODES, IDS)


@pytest.mark.parametrize("name", ["GSM{n}_{sample}_{{}}", "GSM{n}_{{}}_{sample}"])
@pytest.mark.parametrize("form", ["folder", "tar", "gztar", "zip"])
def test_a_geo_series(scpipe, top, name, form):
    for n, (sample, counts) in enumerate(SAMPLES.items()):
        write_trio(top, *counts, None, name.format(n=n, sample=sample))
    write(top / "GSE1_features.tsv.gz", FEATURE_LINES)
    path = top if form == "folder" else shutil.make_archive(scpipe.folder / "GSE1_RAW", form, top)
    assert_reads(scpipe, path, *BOTH, ranks=2)


def test_a_sample_does_not_borrow_anothers_genes(scpipe, top):
    write_trio(top, name="GSM1_a_{}")
    write_trio(top, B, OTHER_BARCODES, None, "GSM2_b_{}")
    scpipe.refuses({"input": top}, "GSM2_b_features.tsv")


NUMBERED = list(enumerate(zip(IDS, SYMBOLS, strict=True), 1))
LISTS = {
    "header": (
        ["barcode", *BARCODES],
        ["ENSEMBL\tSYMBOL\tCHR", *(f"{i}\t{s}\t1" for _, (i, s) in NUMBERED)],
    ),
    "write.table": (
        ['"x"', *(f'"{n}" "{cell}"' for n, cell in enumerate(BARCODES, 1))],
        ['"V1" "V2"', *(f'"{n}" "{i}" "{s}"' for n, (i, s) in NUMBERED)],
    ),
    "write.csv": (
        ['"","x"', *(f'"{n}","{cell}"' for n, cell in enumerate(BARCODES, 1))],
        ['"","id","name"', *(f'"{n}","{i}","{s}"' for n, (i, s) in NUMBERED)],
    ),
    "quoted lines": ([f'"{cell}"' for cell in BARCODES], [f'"{line}"' for line in FEATURE_LINES]),
    "commas": (BARCODES, [line.replace("\t", ",") for line in FEATURE_LINES]),
}


@pytest.mark.parametrize("form", LISTS)
def test_lists_as_people_save_them(scpipe, top, form):
    assert list(assert_reads(scpipe, write_trio(top, A, *LISTS[form])).var["gene_ids"]) == IDS


def test_a_name_too_many_is_no_header(scpipe, top):
    scpipe.refuses({"input": write_trio(top, cells=[OTHER_BARCODES[0], *BARCODES])}, "has 11")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.rds.gz", b"X\n\0\0\0\3" + bytes(50), "readRDS"),
        ("a.RData", b"RDX3\n" + bytes(50), "load()"),
    ],
)
def test_r_objects_are_named(scpipe, name, content, words):
    scpipe.refuses({"input": write(scpipe.folder / name, content)}, words, "write_h5ad")


def test_a_downloaded_slide_finds_its_positions(scpipe, top):
    write_h5(top / "V1_Brain_filtered_feature_bc_matrix.h5")
    spots = [f"{cell},1,0,{n},7,{10 * n}" for n, cell in enumerate(BARCODES)]
    write(top / "spatial/tissue_positions_list.csv", spots)
    assert assert_reads(scpipe, top).obsm["spatial"].tolist() == [[10 * n, 7] for n in range(10)]
    other = write_h5(top / "V1_Liver_filtered_feature_bc_matrix.h5", B)
    assert "spatial" not in scpipe.run({"input": other}).read().obsm


@pytest.mark.parametrize(
    "lines",
    [
        ["gene,n_cells", *(f"{name},{n + 3}" for n, name in enumerate(SYMBOLS))],
        ["gene,chromosome", *(f"{name},chr{n // 3}" for n, name in enumerate(SYMBOLS))],
        [f"{name}\t{900 + n}" for n, name in enumerate(SYMBOLS)],
    ],
)
def test_a_second_column_that_names_no_genes(scpipe, top, lines):
    assert_reads(scpipe, write_trio(top, features=lines))


def test_a_layer_that_a_format_cannot_have(scpipe, top):
    path = write_h5(top / "a.h5")
    scpipe.refuses({"input": {"paths": path, "matrix": "layers/spliced"}}, "a.h5", "one matrix")
    assert_holds(scpipe.run({"input": {"paths": path, "matrix": "layers/counts"}}).read())


def test_fractions_under_an_integer_header_are_not_cut_off(scpipe, top):
    write(top / "barcodes.tsv", BARCODES)
    write(top / "features.tsv", FEATURE_LINES)
    for name, matrix in {"spliced": A, "unspliced": B / 2, "ambiguous": C}.items():
        write_mtx(top / f"{name}.mtx", matrix.T)
    scpipe.refuses({"input": top}, "unspliced.mtx", "change that word to real")


def test_a_wide_parquet_file_keeps_its_controls_apart(scpipe, top):
    write(top / "a.parquet", as_frame().assign(**{"Blank-1": B[:, 0]}).to_parquet())
    assert dense(assert_reads(scpipe, top).obsm["blank"])[:, 0].tolist() == B[:, 0].tolist()


def test_gene_lengths_are_no_cell(scpipe, top):
    table = as_frame().T
    table.insert(0, "gene_length", range(900, 906))
    assert "gene_length" in assert_reads(scpipe, write(top / "a.csv", table.to_csv())).var
