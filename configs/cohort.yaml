# A cohort: a Cell Ranger folder for each sample, and a sample sheet beside them.
#
#   samples.csv     sample,donor,condition
#                   S01,D1,control
#   S01/outs/filtered_feature_bc_matrix.h5
#
# Copy this file next to the sheet. The result is one h5ad with the counts in a layer, and the
# sheet's columns in obs.
input:
  samples:
    table: samples.csv
    id: sample
    path: "{sample}/outs/filtered_feature_bc_matrix.h5"
  obs_names: "{shard}_{name}"  # barcodes repeat; these names survive the adding of a sample
output: {path: cohort.h5ad, x: unscaled, keep_counts: true}
stages:
  - qc_metrics: {qc_vars: {mt: "(?i)^mt-"}}
  # No bound by MADs on counts or genes: it would take the small and the large cell types whole.
  - filter_cells: {min_genes: 200}
  - flag_outliers: {by: sample, nmads: {pct_counts_mt: {above: 5, floor: 10}}, key_added: high_mt}
  - filter_cells: {where: ["high_mt == false"]}
  # Take the next two out if doublets are gone already, or cells were sorted into wells.
  - scrublet: {batch_key: sample}
  - filter_cells: {where: ["predicted_doublet == false"]}
  - filter_genes: {min_cells: 3}
  - normalize_total: {target_sum: 1e4}
  - log1p
  - highly_variable_genes: {flavor: seurat_v3, n_top_genes: 2000, batch_key: sample}
  - scale: {max_value: 10}
  - pca: {n_comps: 50}
  # Take harmony out, and use_rep below, if the samples are meant to hold different cells.
  - harmony: {key: sample}
  - kmeans: {n_clusters: 20, use_rep: X_pca_harmony}
