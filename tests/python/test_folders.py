"""Which of the files in a folder or an archive are read."""

import io
import shutil
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from support.makers import (
    BARCODES,
    BOTH,
    FEATURE_LINES,
    OTHER_BARCODES,
    SAMPLES,
    SYMBOLS,
    A,
    B,
    as_anndata,
    as_frame,
    assert_holds,
    assert_reads,
    write,
    write_h5,
    write_mtx,
    write_trio,
)


@pytest.mark.parametrize(
    ("chosen", "other"),
    [
        ("cellbender_output_filtered.h5", "filtered_feature_bc_matrix.h5"),
        ("out_filtered.h5", "out_filtered_seurat.h5"),
        ("s_FPR_0.01_filtered.h5", "s_FPR_0.0_filtered.h5"),
        ("counts_unfiltered/a.h5", "counts_unfiltered_modified/a.h5"),
        ("s_binned_outputs/a.h5", "s_segmented_outputs/a.h5"),
        ("GSE1_counts.h5", "GSE1_normalized_matrix.h5"),
    ],
)
def test_one_of_two_forms_is_read(scpipe, top, chosen, other):
    write_h5(top / chosen)
    write_h5(top / other, B)
    assert_reads(scpipe, top)


@pytest.mark.parametrize("word", ["modified", "probe", "segmented"])
def test_a_makers_word_may_name_a_sample(scpipe, top, word):
    write_h5(top / "liver.h5", *SAMPLES["a"])
    write_h5(top / f"liver_{word}.h5", *SAMPLES["b"])
    assert_reads(scpipe, top, *BOTH)


@pytest.mark.parametrize("word", ["raw", "out", "counts"])
def test_a_word_for_a_form_may_name_a_sample(scpipe, top, word):
    write_h5(top / "liver.h5", *SAMPLES["a"])
    write_h5(top / f"liver_{word}.h5", *SAMPLES["b"])
    assert_reads(scpipe, top, *BOTH)
    write_h5(top / f"liver_{word}.h5", B, [f"cell{n}" for n in range(10)])
    scpipe.refuses({"input": top}, "two forms of one sample", f"liver_{word}.h5")


COPIES = {
    "analysed.h5ad": as_anndata(cells=[f"s1_{name[:-2]}" for name in BARCODES])[::-1, 1:],
    "decontaminated.h5ad": as_anndata(A - (A > 3)),
    "all.h5ad": as_anndata(np.vstack([B, A]), OTHER_BARCODES + BARCODES),
}


@pytest.mark.parametrize("name", [*COPIES, "liver (1).h5"])
def test_a_copy_under_another_name_is_refused(scpipe, top, name):
    write_h5(top / "liver.h5")
    if name in COPIES:
        COPIES[name].write_h5ad(top / name)
    else:
        write_h5(top / name)
    scpipe.refuses({"input": top}, "count twice", "liver.h5", name)
    assert "count twice" in scpipe.command("init", top, status=2).log


def test_slides_share_their_barcodes(scpipe, top):
    write_h5(top / "left.h5")
    as_anndata(A[::-1]).write_h5ad(top / "right.h5ad")
    assert scpipe.run({"input": top}).read().n_obs == 20


def test_a_sample_sheet_takes_a_folder_of_one_sample(scpipe, top):
    for name, sample in SAMPLES.items():
        write_h5(top / name / "outs/filtered_feature_bc_matrix.h5", *sample)
        write_h5(top / name / "outs/raw_feature_bc_matrix.h5", *BOTH)
    sheet = {"table": write(scpipe.folder / "sheet.csv", ["id", "a", "b"]), "id": "id"}
    assert_holds(
        scpipe.run({"input": {"samples": sheet | {"path": "delivered/{id}"}}}).read(), *BOTH
    )
    write(sheet["table"], ["id", "delivered"])
    scpipe.refuses({"input": {"samples": sheet | {"path": "{id}"}}}, "matches both")


def test_a_series_of_several_formats_in_nested_archives(scpipe, top, tmp_path):
    write_trio(tmp_path / "inner/filtered_feature_bc_matrix")
    write(top / "GSM2_b.tsv.gz", pd.DataFrame(B.T, SYMBOLS, OTHER_BARCODES).to_csv(sep="\t"))
    shutil.make_archive(top / "GSM1_a", "gztar", tmp_path / "inner")
    path = shutil.make_archive(tmp_path / "GSE1_RAW", "tar", top)
    assert_reads(scpipe, path, *BOTH)
    (scratch := tmp_path / "scratch").mkdir()
    scpipe.run({"input": path, "resources": {"scratch": scratch}})
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("name", ["../escaped.h5ad", "a/../../escaped.h5ad", "{}/escaped.h5ad"])
def test_a_member_never_leads_out(scpipe, tmp_path, name):
    (scratch := tmp_path / "scratch").mkdir()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name.format(tmp_path), "x")
    scpipe.refuses({"input": "a.zip", "resources": {"scratch": scratch}}, "a.zip", "leads out")
    assert not list(tmp_path.rglob("escaped*")) and not list(scratch.iterdir())


def test_a_link_in_an_archive_is_not_followed(scpipe, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    link, through = tarfile.TarInfo("way"), tarfile.TarInfo("way/file")
    link.type, link.linkname = tarfile.SYMTYPE, str(outside)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(link)
        archive.addfile(through, io.BytesIO())
    scpipe.refuses({"input": "a.tar"}, "is not followed")
    assert not list(outside.iterdir())


def test_archives_that_are_endless_or_cut_short(scpipe, top, tmp_path):
    member = tarfile.TarInfo("matrix.mtx")
    member.size = 7 << 30
    write(tmp_path / "endless.tar.gz", member.tobuf() + bytes(1 << 20))
    scpipe.refuses({"input": "endless.tar.gz"}, "endless.tar.gz", "inflates", timeout=20)
    write(top / "padding", np.random.default_rng(0).bytes(50_000))
    for form in ("tar", "gztar", "zip"):
        path = tmp_path / shutil.make_archive(tmp_path / "cut", form, write_trio(top))
        path.write_bytes(path.read_bytes()[:30_000])
        scpipe.refuses({"input": path}, path.name, "is truncated")


def test_one_mtx_file_does_not_hide_the_samples_beside_it(scpipe, top):
    write_trio(top, name="a_{}")
    write_h5(top / "b.h5", *SAMPLES["b"])
    assert_reads(scpipe, top, *BOTH)


def test_a_raw_mtx_file_gives_way_to_the_filtered_cells(scpipe, top):
    write_trio(top, *BOTH, name="raw_{}")
    write_h5(top / "filtered_feature_bc_matrix.h5")
    assert_reads(scpipe, top)


def test_mtx_files_with_lists_of_their_own_are_samples(scpipe, top):
    write_trio(top, name="a_{}")
    write_mtx(top / "b.mtx", B.T)
    write(top / "b_barcodes.tsv", OTHER_BARCODES)
    write(top / "b_features.tsv", FEATURE_LINES)
    assert_reads(scpipe, top, *BOTH)


@pytest.mark.parametrize(
    ("read", "other"),
    [
        ("study/a.h5", "study/later/b.h5"),
        ("outs/filtered_feature_bc_matrix.h5", "rerun/outs/filtered_feature_bc_matrix.h5"),
    ],
)
def test_other_cells_that_are_left_out_are_named(scpipe, top, read, other):
    write_h5(top / read)
    write_h5(top / other, *SAMPLES["b"])
    result = scpipe.run({"input": top})
    assert_holds(result.read())
    assert other.split("/")[-2 if "later" in other else 0] in result.warnings


def test_a_plate_of_few_wells_goes_with_its_series(scpipe, top):
    write(top / "plate1.csv", as_frame().T.to_csv())
    write(top / "plate2.csv", pd.DataFrame(B[:2], OTHER_BARCODES[:2], SYMBOLS).T.to_csv())
    assert_reads(scpipe, top, BOTH[0][:12], BOTH[1][:12])
