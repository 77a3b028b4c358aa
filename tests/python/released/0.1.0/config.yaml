input: counts.h5ad
output: {path: output.h5ad, x: unscaled, keep_counts: true, keep_raw: true, compression: gzip}
stages:
  - qc_metrics
  - normalize_total: {target_sum: 1e4}
  - log1p: {base: 2}
  - highly_variable_genes: {n_top_genes: 30, subset: true}
  - scale
  - pca: {n_comps: 5}
  - neighbors
  - leiden
  - harmony: {key: batch}
  - rank_genes_groups: {groupby: cell_type}
