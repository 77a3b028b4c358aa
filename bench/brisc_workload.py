"""brisc_workload.py brisc IN OUT pca|map: the nearest that brisc has to the benchmark's stages.

It chooses genes as seurat_v3 does, doesn't clip, and clusters a graph of shared neighbours.
"""

import os
import sys


def main(source: str, target: str, work: str) -> None:
    cores = os.sched_getaffinity(0)
    import brisc  # this takes every core, whatever the process was given

    os.sched_setaffinity(0, cores)
    cells = (
        brisc.SingleCell(source, num_threads=len(cores))
        .qc(min_genes=200, max_mito_fraction=0.2, nonzero_MALAT1=False, allow_float=True)
        .hvg(num_genes=2000, min_cells=3)
    )
    cells = cells.normalize(method="logCP10k", inplace=cells.X.dtype == "float32")
    cells = cells.filter_var("highly_variable").filter_obs("passed_QC").pca(num_PCs=50)
    if work == "map":
        # PaCMAP is brisc's own choice of map, and needs its default number of neighbours.
        cells = cells.neighbors().shared_neighbors().cluster(resolution=1).pacmap()
    cells.save(target)


if __name__ == "__main__":
    main(*sys.argv[2:])
