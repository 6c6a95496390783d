// What comes above the topics: the findings and charts of a model, or of a sweep.
"use strict";

function finding(label, headline, detail, tone = "") {
  return html("div", { class: `panel finding ${tone}` },
    html("p", { class: "label" }, label),
    html("strong", {}, capitalized(headline)),
    html("p", { class: "faint" }, detail));
}

function verdictTone(verdict) {
  return verdict.startsWith("stable") ? "good" : "doubt";
}

function boundName(attributes) {
  return attributes.svd_bound_converged ? "SVD bound" : "SVD estimate (not converged, so no bound)";
}

function fitFinding({ attributes, history }, model) {
  const iterations = counted(attributes.iterations ?? history.at(-1)?.iteration ?? 0, "iteration");
  if (model.checkpoint)
    return finding("Fit", "Unfinished", `A checkpoint after ${iterations}. Its topics may yet change.`, "doubt");
  if (!known(attributes.relative_error)) return null;
  const headline = `Relative error ${significant(attributes.relative_error)}`;
  if (model.verdict) return finding("Fit", headline, "The topics of the best run, with W fitted again.");
  const capped = attributes.stop_reason === "max_iter";
  const detail = [
    capped && `Stopped at the cap of ${iterations}, before it converged.`,
    attributes.stop_reason === "converged" && `Converged after ${iterations}.`,
    attributes.loss_function === "kl" && `The KL divergence is ${significant(attributes.loss, 7)}.`,
    known(attributes.svd_bound) && `The ${boundName(attributes)} is ${significant(attributes.svd_bound)}.`,
  ];
  return finding("Fit", headline, present(detail).join(" "), capped ? "doubt" : "");
}

function recurrence(topics) {
  if (!topics.some(stabilityTone)) return "One run cannot show which topics recur.";
  const steady = `${countSteady(topics)} of ${counted(topics.length, "topic")}`;
  return `${steady} recur in ${percent(STEADY, 0)} of the runs or more.`;
}

function seedsFinding(model) {
  if (!model.verdict || model.restarts < 2)
    return finding("Stability", "Unchecked across seeds",
      "This is a single run, and another seed may give other topics. parnmf sweep checks that.", "doubt");
  return finding("Stability", model.verdict,
    `A consensus of ${counted(model.restarts, "run")}. ${recurrence(model.topics)}`, verdictTone(model.verdict));
}

function identifiabilityFinding(model) {
  const having = (key) => model.topics.filter((topic) => known(topic[key])).length;
  const counts = `${having("own_term")} of ${counted(model.k, "topic")} have a term of their own, ` +
    `and ${having("own_document")} a document, to within ${percent(model.own_tolerance, 0)}. ` +
    "Another product, with other topics, may fit as well.";
  return finding("Factors of this product WH", model.identifiability, counts, model.unique ? "good" : "");
}

function qualityFinding(model) {
  const doubles = model.topics.filter((topic) => topic.near_duplicate).length;
  const duplicates = doubles ? `${counted(doubles, "near-duplicate")}` : "No near-duplicates";
  if (known(model.coherence))
    return finding("Topic quality", `Coherence ${fixed(model.coherence, 2)}`,
      `Mean NPMI of the top terms: 0 is chance, and 1 is always together. ${duplicates}.`);
  return finding("Topic quality", duplicates,
    "For coherence too, name the corpus after the model: parnmf report MODEL INPUT.", doubles ? "doubt" : "");
}

function convergenceChart({ attributes, history }) {
  const relative = history.every((record) => known(record.relative_error));
  const points = history.map((record) => {
    const y = relative ? record.relative_error : record.loss;
    const title = `Iteration ${record.iteration}: ${significant(y, 6)} after ${significant(record.seconds, 3)} s`;
    return { x: record.iteration, y, title };
  }).filter((point) => known(point.y));
  const bounded = relative && known(attributes.svd_bound);
  const level = bounded ? { value: attributes.svd_bound, label: boundName(attributes) } : null;
  const measure = relative ? "Relative error" : attributes.loss_function === "kl" ? "KL divergence" : "Loss";
  return points.length > 0 && {
    title: "Convergence",
    note: bounded ? `${measure}, against the least that any matrix of this rank can reach` : measure,
    draw: lineChart({ points, xTitle: "iteration", level }),
  };
}

function sharesChart(model, reveal) {
  const points = [...model.topics].sort((a, b) => a.topic - b.topic).map((topic) => ({
    x: topic.topic, y: topic.share, tone: stabilityTone(topic), pick: () => reveal(topic.topic),
    title: `Topic ${topic.topic}, ${percent(topic.share)}: ${gist(topic)}`,
  }));
  return {
    title: "Shares",
    note: `Each topic's share of the weight${model.verdict ? ". Amber and red ones do not recur reliably" : ""}`,
    draw: columnChart({ points, xTitle: "topic" }),
  };
}

function modelOverview(report, reveal) {
  const [model] = report.models;
  return {
    findings: [fitFinding(report, model), seedsFinding(model), identifiabilityFinding(model), qualityFinding(model)],
    charts: present([convergenceChart(report), sharesChart(model, reveal)]),
  };
}

function sweepChart(sweep, pickK, title, note, measure, include) {
  const points = sweep.ranks.map((rank) => ({ x: rank.k, pick: () => pickK(rank.k), ...measure(rank) }))
    .filter((point) => known(point.y))
    .map((point) => ({ ...point, title: `k = ${point.x}: ${significant(point.y)}` }));
  return points.length > 0 &&
    { title, note, draw: lineChart({ points, xTitle: "k", marked: sweep.suggested_k, include }) };
}

// The suggested k, or failing that the one that predicts best.
function firstK({ suggested_k, ranks }) {
  return suggested_k ?? ranks.reduce((best, rank) => (rank.heldout_loss < best.heldout_loss ? rank : best)).k;
}

function sweepOverview({ sweep, models }, pickK) {
  const best = sweep.ranks.find((rank) => rank.k === sweep.suggested_k);
  const [least, greatest] = sweep.suggested_range ?? [];
  const otherwise = least < greatest ? `Any from ${least} to ${greatest}` : "No k stands out";
  const findings = [
    finding("Suggested number of topics", best ? counted(best.k, "topic") : otherwise,
      `${capitalized(sweep.reason)}.`, best ? "good wide" : "doubt wide"),
    best && finding(`Across ${counted(sweep.restarts, "run")}`, best.verdict,
      recurrence(models.find((model) => model.k === best.k).topics), verdictTone(best.verdict)),
  ];
  const charts = [
    sweepChart(sweep, pickK, "Held-out loss", "Against a model of one component; lower is better", (rank) => ({
      y: rank.heldout_loss, low: rank.heldout_loss - rank.heldout_error, high: rank.heldout_loss + rank.heldout_error,
    })),
    sweepChart(sweep, pickK, "Stability", "Mean cosine between runs; dotted, the silhouette",
      (rank) => ({ y: rank.stability, second: rank.silhouette }), [0.5, 1]),
    sweepChart(sweep, pickK, "Training error", "It falls with k, and so chooses nothing",
      (rank) => ({
        y: rank.median_error, low: Math.min(rank.best_error, rank.median_error), high: rank.worst_error,
      })),
  ];
  return { findings, charts: present(charts) };
}

function sweepTable({ sweep, models }, shownK, pickK) {
  const columns = {
    "k": (rank) => String(rank.k),
    "Held-out loss": (rank) => fixed(rank.heldout_loss, 4),
    "Stability": (rank) => fixed(rank.stability, 3),
    "Silhouette": (rank) => fixed(rank.silhouette, 2),
    "Weight spread": (rank) => percent(rank.weight_spread, 1),
    "Recurring": (rank) => sweep.restarts < 2 ? "–"
      : String(countSteady(models.find((model) => model.k === rank.k).topics)),
    "Best error": (rank) => fixed(rank.best_error, 4),
    "Verdict": (rank) => [
      badge(rank.verdict, null, verdictTone(rank.verdict)), " ",
      rank.unconverged > 0 && badge(`${counted(rank.unconverged, "run")} not converged`, null, "doubt"), " ",
      rank.k === sweep.suggested_k && html("strong", {}, "suggested"),
    ],
  };
  return html("div", { class: "panel" }, html("table", {},
    html("thead", {}, html("tr", {}, Object.keys(columns).map((name) => html("th", {}, name)))),
    html("tbody", {}, sweep.ranks.map((rank) =>
      html("tr", { class: rank.k === shownK ? "shown" : null, click: () => pickK(rank.k) },
        Object.values(columns).map((cell) => html("td", {}, cell(rank))))))));
}
