// What comes above a sweep's topics: the suggested k, the curves over k, and a line for each k.
"use strict";

function topicsAt(k) {
  return report.models.find((model) => model.k === k).topics;
}

// The suggested k, or failing that the one that predicts best.
function firstK({ suggested_k, ranks }) {
  return suggested_k ?? ranks.reduce((best, rank) => (rank.heldout_loss < best.heldout_loss ? rank : best)).k;
}

function sweepFindings(sweep) {
  const best = sweep.ranks.find((rank) => rank.k === sweep.suggested_k);
  const [least, greatest] = sweep.suggested_range ?? [];
  const otherwise = least < greatest ? `Any from ${least} to ${greatest}` : "No k stands out";
  return [
    finding(worded`Suggested number of topics`, best ? counted(best.k, "topic") : otherwise,
      `${capitalized(sweep.reason)}.`, best ? "good wide" : "doubt wide"),
    best && finding(`Across ${counted(sweep.restarts, "run")}`, best.verdict,
      recurrence(topicsAt(best.k), best), verdictTone(best.verdict)),
  ];
}

function sweepChart(sweep, title, meaning, measure, include) {
  const points = sweep.ranks.map((rank) => ({ x: rank.k, pick: () => update({ k: rank.k }), ...measure(rank) }))
    .filter((point) => known(point.y))
    .map((point) => ({ ...point, title: `k = ${point.x}: ${significant(point.y)}` }));
  return points.length > 0 &&
    figure(title, meaning, lineChart({ points, label: title, xTitle: "k", marked: sweep.suggested_k, include }));
}

function sweepCharts(sweep) {
  return [
    sweepChart(sweep, "Held-out loss",
      worded`On data hidden from the fit, where a single topic has 1. Lower is better; the band is a standard error.`,
      ({ heldout_loss: y, heldout_error: error }) => ({ y, low: y - error, high: y + error })),
    sweepChart(sweep, "Stability",
      worded`The mean cosine of a topic with its matches in other runs, where 1 is the same. Dotted, the silhouette.`,
      (rank) => ({ y: rank.stability, second: rank.silhouette }), [0.5, 1]),
    sweepChart(sweep, "Training error",
      "The runs' median relative error, and their range. It falls with k, and so chooses nothing.",
      (rank) => ({ y: rank.median_error, low: Math.min(rank.best_error, rank.median_error), high: rank.worst_error })),
  ];
}

function sweepTable(sweep) {
  const columns = {
    "k": (rank) => html("button", { "aria-label": worded`Show the topics at k = ${rank.k}` }, String(rank.k)),
    "Verdict": (rank) => [
      badge(rank.verdict, verdictTone(rank.verdict)), " ",
      rank.unconverged > 0 && badge(`${counted(rank.unconverged, "run")} not converged`, "doubt"), " ",
      rank.k === sweep.suggested_k && html("strong", {}, "suggested"),
    ],
    "Held-out loss": (rank) => fixed(rank.heldout_loss, 4),
    "Recurring": (rank) => (sweep.restarts < 2 ? "–" : String(countSteady(topicsAt(rank.k)))),
    "Stability": (rank) => fixed(rank.stability, 3),
    "Silhouette": (rank) => fixed(rank.silhouette, 2),
    "Weight spread": (rank) => percent(rank.weight_spread, 1),
    "Best error": (rank) => fixed(rank.best_error, 4),
  };
  const line = (rank) => html("tr", { "data-k": rank.k, click: () => update({ k: rank.k }) },
    Object.entries(columns).map(([name, cell]) => html("td", { "data-name": name }, cell(rank))));
  return html("div", { class: "panel" },
    html("table", {},
      html("thead", {}, html("tr", {}, Object.keys(columns).map((name) => html("th", {}, name)))),
      html("tbody", {}, sweep.ranks.map(line))),
    legend(worded`Choose a k to see its topics. Stable: the runs agree. Unstable: they end in different optima. Not
      identified: they fit equally well, and still differ. Recurring: the topics that ${percent(STEADY, 0)} of the runs
      found. Silhouette: how much nearer a topic is to its matches than to other topics, up to 1. Weight spread:
      the share of the documents' weight that moves between topics from run to run. Best error: the best run's.`));
}
