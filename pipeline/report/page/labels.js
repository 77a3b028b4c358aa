// How far the transferred labels and the classifier can be trusted.

import { switcher } from "./controls.js";
import { card, element, nameOf, section, shape, table } from "./dom.js";
import { namedGrid } from "./dotplot.js";
import { brief, percent, plural, sum, withCommas } from "./format.js";
import { blueColour, rampOf } from "./palette.js";
import { caption } from "./plot.js";

const MOST_SAMPLES_IN_GRID = 120;

/**
 * @param {number} share from 0 to 1
 * @param {number} x
 * @param {number} y
 * @param {number} size
 */
function shadedSquare(share, x, y, size) {
  const box = { x: x - size / 2, y: y - size / 2, width: size - 1, height: size - 1 };
  const text = size >= 24 && share >= 0.005 && String(Math.round(100 * share));
  return [
    shape("rect", { ...box, fill: blueColour(share) }),
    text && caption(`middle ${share > 0.55 ? "light" : "ink"}`, x, y, text),
  ];
}

/**
 * @param {Mapping} mapping
 * @param {string} column
 */
function confidenceCards({ confidence }, column) {
  const own = confidence.filter((row) => row.column === column);
  const labels = [...new Set(own.map(({ label }) => label))];
  const samples = [...new Set(own.map(({ sample }) => sample))].slice(0, MOST_SAMPLES_IN_GRID);
  const all = sum(own.map(({ cells }) => cells));
  const rows = labels.map((label) => {
    const parts = own.filter((row) => row.label === label);
    const cells = sum(parts.map((row) => row.cells));
    const mean = sum(parts.map((row) => row.cells * row.confidence)) / cells;
    return [
      nameOf(label),
      withCommas(cells),
      percent(cells, all),
      mean > 0 ? percent(mean, 1) : brief(null),
    ];
  });
  /** @type {[Child, string][]} */
  const columns = [
    ["Label", "label"],
    ["Cells", "number"],
    ["Share", "number"],
    ["Mean confidence", "number"],
  ];
  /** @type {(row: number, at: number) => Mapping["confidence"][number] | undefined} */
  const pair = (row, at) =>
    own.find(({ label, sample }) => label === labels[row] && sample === samples[at]);
  const grid =
    samples.length > 1 &&
    namedGrid(
      labels,
      samples,
      28,
      "The mean confidence for each label and sample",
      (row, at, x, y) => {
        const found = pair(row, at);
        return found ? shadedSquare(found.confidence, x, y, 28) : [];
      },
      (row, at) => [`${labels[row]} in ${samples[at]}`, plural(pair(row, at)?.cells ?? 0, "cell")],
    );
  return element(
    "div",
    "cards wide",
    card(nameOf(column), null, table(columns, rows)),
    grid && card("By sample", "mean confidence, %", grid),
  );
}

/** @param {Summary} summary */
export function mappingSection({ mappings }) {
  const views = mappings.flatMap((mapping) =>
    [...new Set(mapping.confidence.map(({ column }) => column))].map((column) => ({
      mapping,
      column,
    })),
  );
  if (views.length === 0) return null;
  const shown = switcher(
    "Column",
    views,
    ({ column }) => column,
    ({ mapping, column }) => {
      const { reference, gene_share, n_unknown, foreign_markers } = mapping;
      const unknown =
        n_unknown === null ? "" : ` ${plural(n_unknown, "cell")} resembled none of its cells.`;
      const markers = foreign_markers.length
        ? ` Among their markers are ${foreign_markers.join(", ")}.`
        : "";
      const note = `The input had ${percent(gene_share, 1)} of the genes that ${reference.split("/").pop()} was fitted on.${unknown}${markers}`;
      return element("div", "", confidenceCards(mapping, column), element("p", "note", note));
    },
  );
  return section("labels", "Labels", "What the reference takes the cells for.", shown);
}

/** @param {Classifier} classifier */
function classifierCards({ classes, scores, C }) {
  const names = classes.map(({ name }) => name);
  const step = names.length > 30 ? 14 : 28;
  const grid = namedGrid(
    names,
    names,
    step,
    "Each class's held-out cells, by what they were taken for",
    (row, at, x, y) => shadedSquare(classes[row].taken_for[at] / classes[row].cells, x, y, step),
    (row, at) => [
      `${names[row]} taken for ${names[at]}`,
      plural(classes[row].taken_for[at], "cell"),
    ],
  );
  const key = element("div", "key", "0%", rampOf(blueColour), "100% of the row's cells");
  /** @type {[Child, string][]} */
  const columns = [
    ["Class", "label"],
    ["Cells", "number"],
    ["Precision", "number"],
    ["Recall", "number"],
  ];
  const rows = classes.map(({ name, cells, precision, recall }) => [
    nameOf(name),
    withCommas(cells),
    percent(precision, 1),
    percent(recall, 1),
  ]);
  const tried = scores.map((score) => `${percent(score.balanced_accuracy, 1)} with C ${score.C}`);
  return element(
    "div",
    "cards wide",
    card("Confusion", "rows are true, columns predicted", grid, element("div", "legend", key)),
    card(
      "Classes",
      `C ${C}`,
      table(columns, rows),
      element("p", "note", `Mean recall: ${tried.join(", ")}.`),
    ),
  );
}

/** @param {Summary} summary */
export function classifierSection({ classifiers }) {
  if (classifiers.length === 0) return null;
  const shown = switcher("Column", classifiers, ({ labels }) => labels, classifierCards);
  return section("classifier", "Classifier", "On cells that it hadn't learned from.", shown);
}
