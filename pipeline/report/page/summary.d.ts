// The data of the page: output.summary, abridged. docs/report.md says what each key means.

/** Null where the number is missing or not finite. */
type Numbers = (number | null)[];

interface Labels {
  column: string | null;
  count: number;
  named: number;
  names: string[];
  cells: number[];
  points: number[];
}

interface Threshold {
  value: number;
  side: "lower" | "upper";
  action: "remove" | "flag";
}

interface Metric {
  column: string;
  kind: "genes" | "counts" | "percent" | "doublet_score" | "other";
  scale: "linear" | "log1p";
  min: number;
  max: number;
  median: number | null;
  thresholds: Threshold[];
  edges: number[];
  kept: number[];
  removed: number[];
  points: number[];
}

interface MetricByGroup {
  median: Numbers;
  lower: Numbers;
  upper: Numbers;
  edges: number[];
  kept: number[][];
  removed: number[][];
}

interface Grouping extends Labels {
  cells_before: number[];
  qc: MetricByGroup[];
}

interface Clustering extends Labels {
  made: boolean;
  by_sample: number[][];
}

interface Embedding {
  key: string;
  made: boolean;
  x: Numbers;
  y: Numbers;
}

interface Genes {
  names: string[];
  means: Numbers;
  values: Numbers[];
}

interface VariableGenes {
  flavor: string;
  count: number;
  rated: number;
  columns: string[];
  chosen: Genes;
  others: Genes;
}

interface Components {
  key: string;
  variance: Numbers;
  variance_ratio: Numbers;
}

interface MarkerGroup {
  name: string;
  names: string[];
  scores: Numbers;
  logfoldchanges: Numbers;
  pvals_adj: Numbers;
}

interface Markers {
  key: string;
  groupby: string;
  method: string;
  reference: string;
  count: number;
  groups: MarkerGroup[];
  dots: { genes: string[]; means: number[][]; shares: number[][] };
}

interface Expression {
  name: string;
  top: number;
  steps: number[];
}

interface Volcano {
  genes: string[];
  log2FoldChange: Numbers;
  pvalue: Numbers;
  padj: Numbers;
}

interface Test {
  stratum: string;
  contrast: string;
  size: number;
  reference_size: number | null;
  n_up: number;
  n_down: number;
  skipped: string;
  volcano: Volcano | null;
}

interface Comparison {
  key: string;
  method: string;
  design: string;
  within: string[];
  alpha: number;
  path: string;
  count: number;
  tests: Test[];
}

interface Proportions {
  key: string;
  groupby: string;
  condition: string;
  samples: string[];
  conditions: string[];
  groups: { name: string; shares: Numbers }[];
  results: {
    contrast: string;
    group: string;
    share: number;
    share_reference: number | null;
    ratio: number | null;
    pvalue: number | null;
    padj: number | null;
  }[];
}

interface Mapping {
  key: string;
  reference: string;
  map: string;
  x: Numbers;
  y: Numbers;
  gene_share: number;
  max_distance: number | null;
  n_unknown: number | null;
  foreign_markers: string[];
  confidence: {
    column: string;
    label: string;
    sample: string;
    cells: number;
    confidence: number;
  }[];
}

interface Classifier {
  key: string;
  labels: string;
  C: number;
  scores: { C: number; accuracy: number; balanced_accuracy: number }[];
  classes: {
    name: string;
    cells: number;
    precision: number;
    recall: number;
    taken_for: number[];
  }[];
}

interface Filter {
  stage: string;
  rule: string;
  cells_removed: number;
  genes_removed: number;
  cells: number;
  genes: number;
  earlier: boolean;
}

interface BarcodeRanks {
  name: string;
  droplets: number;
  cells: number;
  by_test: number;
  is_raw: number;
  retain: number;
  lower: number;
  curve: { rank: number[]; total_counts: number[]; cells: number[] };
}

interface Hashtags {
  captures: { names: string[]; singlets: number[]; doublets: number[]; negatives: number[] };
  edges: number[];
  tags: { name: string; singlets: number[]; doublets: number[]; others: number[] }[];
}

interface Guides {
  count: number;
  names: string[];
  cells: number[];
  cells_by_n_guides: number[];
}

interface Summary {
  format: number;
  version: string;
  title: string;
  input: { cells: number; genes: number; shards: number };
  result: { cells: number; genes: number; path: string | null };
  run: { backend: string; ranks: number; threads: number; seconds: number };
  first_input: { cells: number; genes: number };
  attention: string[];
  warnings: string[];
  methods: string;
  filters: Filter[];
  flags: { column: string; cells: number }[];
  times: { stage: string; seconds: number }[];
  files: string[];
  config: string;
  barcode_ranks: BarcodeRanks[];
  hashtags: Hashtags | null;
  guides: Guides | null;
  qc: Metric[];
  groupings: Grouping[];
  variable_genes: VariableGenes | null;
  components: Components[];
  embeddings: Embedding[];
  clusterings: Clustering[];
  markers: Markers[];
  annotations: Labels[];
  expression: Expression[];
  comparisons: Comparison[];
  proportions: Proportions[];
  mappings: Mapping[];
  classifiers: Classifier[];
  /** The keys that were emptied to keep the page small. */
  left_out: string[];
}

/** What an element may hold. A string is always text, and anything false is skipped. */
type Child = Node | string | null | undefined | false;
