# Several CELLxGENE downloads as one data set. Such files have Ensembl ids as their index and symbols
# in var["feature_name"]; their counts are in raw where they have one, and else in X.
#
# Copy this file next to a folder atlases/ that holds them.
input:
  paths: [atlases/*.h5ad]
  matrix: [raw, X]
  join: inner
  shard_key: atlas
  carry: [obs, var]  # each atlas has embeddings of its own, which can't be compared
output: {path: atlases.h5ad, x: unscaled, keep_counts: true}
stages:
  - filter_cells: {where: ["is_primary_data == true"]}  # drops cells that were published before
  - qc_metrics: {qc_vars: {mt: {column: feature_name, match: "^MT-"}}}
  - filter_cells: {min_genes: 200}
  - flag_outliers: {by: atlas, nmads: {pct_counts_mt: {above: 5, floor: 20}}, key_added: high_mt}
  - filter_cells: {where: ["high_mt == false"]}
  - filter_genes: {min_cells: 3}
  - normalize_total: {target_sum: 1e4}
  - log1p
  - highly_variable_genes: {n_top_genes: 2000, batch_key: atlas}
  - scale: {max_value: 10}
  - pca: {n_comps: 50}
  # Take harmony out, and use_rep below, if the atlases are of tissues that share few cell types.
  - harmony: {key: atlas}
  - kmeans: {n_clusters: 30, use_rep: X_pca_harmony}
