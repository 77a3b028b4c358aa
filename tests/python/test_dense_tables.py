"""Tables with a number for each cell and gene, as programs and spreadsheets save them."""

import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from support.h5ad import assert_identical
from support.makers import BARCODES, IDS, SYMBOLS, A, as_frame, assert_holds, assert_reads, write

PLAIN = as_frame().T.to_csv()
FORMS = {
    "genes as rows": PLAIN,
    "cells as rows": as_frame().to_csv(sep="\t"),
    "floats": as_frame(A * 1.0).to_csv(),
    "R": as_frame().T.to_csv(sep=" ", index_label=False, quoting=2),
    "all in quotes": as_frame().to_csv(quoting=1),
    "remarks": "####\n## a run, of 2020\n" + PLAIN,
    "title": "Counts,,,\n,,,\n" + PLAIN,
    "Excel": ("\ufeff" + PLAIN.replace("\n", ",,\r\n") + ",,,,\r\n").encode(),
    "Excel in Europe": "sep=;\r\n" + as_frame(A * 1.0).to_csv(sep=";", decimal=","),
    "Unicode text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "ids and symbols": as_frame()
    .T.set_axis(pd.MultiIndex.from_arrays([IDS, SYMBOLS], names=["id", "name"]))
    .to_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_it_gives_the_clean_tables_result(scpipe, form):
    for name in ("a.csv", "a.txt.gz"):
        assert_holds(scpipe.run({"input": write(scpipe.folder / name, FORMS[form])}).read())


def test_names_in_windows_1252(scpipe):
    path = write(scpipe.folder / "a.csv", PLAIN.replace("VIM", "TGFß").encode("cp1252"))
    assert_reads(scpipe, path, A, BARCODES, [*SYMBOLS[:5], "TGFß"])


def test_bd_rhapsody(scpipe):
    cells = pd.Index([7 + 11 * n for n in range(10)], name="Cell_Index")
    table = pd.DataFrame(A, cells, [*SYMBOLS[:5], "CD4|CD4|AHS0032|pAbO"])
    for kind, factor in {
        "RSEC_MolsPerCell": 1,
        "DBEC_MolsPerCell": 2,
        "RSEC_ReadsPerCell": 3,
    }.items():
        write(scpipe.folder / f"bd/s_{kind}.csv", "####\n" + (factor * table).to_csv())
    found = assert_reads(scpipe, scpipe.folder / "bd", A[:, :5], cells.astype(str), SYMBOLS[:5])
    assert np.array_equal(found.obsm["antibody_capture"].toarray(), A[:, 5:])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_names_tell_the_side_or_the_run_asks(scpipe, ending):
    def saved(table):
        path = scpipe.folder / f"a.{ending}"
        getattr(table, f"to_{ending}")(path)
        return path

    wells, letters = [f"P1_{n}" for n in range(10)], list("uvwxyz")
    for cells, genes in [(BARCODES, letters), (wells, SYMBOLS), (wells, IDS)]:
        for table in (pd.DataFrame(A, cells, genes), pd.DataFrame(A.T, genes, cells)):
            assert_holds(scpipe.run({"input": saved(table)}).read(), A, cells, genes)
    path = saved(pd.DataFrame(A.T, letters, wells))
    scpipe.refuses({"input": path}, path.name, "input.cells")
    assert "--cells" in scpipe.command("init", path, status=2).log
    assert "cells: columns" in scpipe.command("init", path, "--cells", "columns").stdout
    assert_holds(
        scpipe.run({"input": {"paths": path, "cells": "columns"}}).read(), A, wells, letters
    )


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("XIST;1;2", "3 fields"),
        ("XIST" + ";1" * 11, "12 fields"),
        ("XIST;;1" + ";1" * 8, "write 0"),
        ("XIST;NA" + ";1" * 9, "write 0"),
        ("XIST;many" + ";1" * 9, "'many'"),
        ("XIST;1.234" + ";1" * 9, "thousands or decimals"),
        ("XIST;1,234" + ";1" * 9, "thousands or decimals"),
    ],
)
def test_a_fault_names_its_line(scpipe, last_line, words):
    path = write(scpipe.folder / "a.csv", PLAIN.replace(",", ";") + last_line)
    scpipe.refuses({"input": path}, "a.csv: line 8", words)


def test_totals_are_neither_genes_nor_cells(scpipe):
    path, table = scpipe.folder / "a.csv", pd.DataFrame(A, BARCODES, SYMBOLS)
    table.assign(Total=A.sum(axis=1)).T.to_csv(path)
    assert_holds(scpipe.run({"input": path}).read())
    table.T.assign(Total=A.sum(axis=0)).to_csv(path)
    scpipe.refuses({"input": path}, "a.csv", "column 'Total'")


def test_names_in_the_last_column(scpipe):
    path = scpipe.folder / "a.csv"
    pd.DataFrame(A.T, columns=BARCODES).assign(**{"": SYMBOLS}).to_csv(path, index=False)
    assert_holds(scpipe.run({"input": path}).read())


def test_files_that_are_endless_or_cut_short(scpipe):
    path = write(scpipe.folder / "a.csv.gz", b"0," * 40_000_000)
    scpipe.refuses({"input": path}, "a.csv.gz", "a line of over", timeout=30)
    path.write_bytes(write(path, PLAIN).read_bytes()[:-20])
    scpipe.refuses({"input": path}, "a.csv.gz", "truncated")
    path.write_bytes(lzma.compress(PLAIN.encode()))
    scpipe.refuses({"input": path}, "a.csv.gz", "unpack it first")
    path.write_bytes(gzip.compress(PLAIN.encode()) + gzip.compress(b" " * 10**6 + b"\n") * 300)
    scpipe.refuses({"input": path}, "a.csv.gz", "inflates", timeout=30)


@pytest.mark.parametrize("turned", [False, True])
def test_a_table_of_several_parts_on_any_launch(scpipe, turned):
    counts = np.random.default_rng(0).poisson(np.geomspace(0.01, 30, 2000), (2300, 2000))
    table = pd.DataFrame(
        counts, [f"cell{n}" for n in range(2300)], [f"gene{n}" for n in range(2000)]
    )
    path = scpipe.folder / "a.csv"
    with path.open("w") as file:
        shown = table.T if turned else table
        print(",", ",".join(shown.columns), sep="", file=file)
        for name, row in zip(shown.index, shown.to_numpy().tolist(), strict=True):
            print(name, ",".join(map(str, row)), sep=",", file=file)
    result = scpipe.run({"input": path})
    assert_holds(result.read(), counts, table.index, table.columns)
    assert_identical(result.output, scpipe.run({"input": path}, ranks=3).output)
    path.write_text(path.read_text()[:-50])
    scpipe.refuses({"input": path}, f"line {len(shown) + 1}:")
