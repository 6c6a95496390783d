// What comes above a model's topics: the findings, and the topics' shares. And its convergence.
"use strict";

const WHOLE_LIST = 30; // a longer list of topics scrolls

function finding(label, headline, detail, tone = "") {
  return html("div", { class: `panel finding ${tone}` },
    html("p", { class: "label" }, label),
    html("strong", {}, capitalized(headline)),
    legend(present([detail]).join(" ")));
}

function verdictTone(verdict) {
  return verdict.startsWith("stable") ? "good" : "doubt";
}

function boundName(attributes) {
  return attributes.svd_bound_converged ? "SVD bound" : "SVD estimate (not converged, so no bound)";
}

// The figure that the fit minimized, and what it means. Under KL, W sums to what X does.
function fitFigure({ attributes, loss }, model) {
  if (loss === "kl")
    return known(attributes.loss) && model.total_weight > 0 && [
      `KL divergence ${significant(attributes.loss / model.total_weight, 3)}`,
      "The model's misfit per count, where 0 is exact. It falls with k, and is high on sparse data.",
    ];
  return known(attributes.relative_error) && [
    `Relative error ${significant(attributes.relative_error)}`,
    "‖X − WH‖ / ‖X‖: 0 is exact, and 1 is no model. Above 0.9 is usual on sparse data.",
  ];
}

function fitFinding(model) {
  const { attributes, history } = report;
  const iterations = counted(attributes.iterations ?? history.at(-1)?.iteration ?? 0, "iteration");
  if (model.checkpoint)
    return finding("Fit", "Unfinished", worded`A checkpoint after ${iterations}. Its topics may yet change.`, "doubt");
  const [headline, meaning] = fitFigure(report, model) || [];
  const stop = model.verdict ? null : attributes.stop_reason;
  return headline && finding("Fit", headline, [
    meaning,
    stop === "max_iter" && `Stopped at the cap of ${iterations}, before it converged.`,
    stop === "converged" && `Converged after ${iterations}.`,
    known(attributes.svd_bound) && `The ${boundName(attributes)} is ${significant(attributes.svd_bound)}.`,
  ], stop === "max_iter" ? "doubt" : "");
}

// Where all topics recur and the verdict is still against them, this says why.
function recurrence(topics, { verdict, stability, weight_spread }) {
  if (!topics.some(stabilityTone)) return worded`One run cannot show which topics recur.`;
  const steady = countSteady(topics);
  const recur = `${steady} of ${counted(topics.length, "topic")} recur in ${percent(STEADY, 0)} of the runs or more`;
  if (steady < topics.length || verdictTone(verdict) === "good") return `${recur}.`;
  return worded`${recur}, but not closely enough: ${percent(weight_spread, 0)} of the documents' weight moves between
    topics from run to run, and the topics' mean cosine is ${fixed(stability, 2)}.`;
}

function seedsFinding(model) {
  if (!model.verdict || model.restarts < 2)
    return finding("Stability", "Unchecked across seeds",
      worded`This is a single run, and another seed may give other topics. parnmf sweep checks that.`, "doubt");
  return finding("Stability", model.verdict,
    [`A consensus of ${counted(model.restarts, "run")}.`, recurrence(model.topics, report.attributes)],
    verdictTone(model.verdict));
}

function identifiabilityFinding(model) {
  const having = (key) => model.topics.filter((topic) => known(topic[key])).length;
  return finding("Factors of this product WH", model.identifiability,
    worded`No other topics give the same product if each has a term and a document to itself. Here
      ${having("own_term")} of ${model.k} have the one, and ${having("own_document")} the other.`,
    model.unique ? "good" : "");
}

function qualityFinding(model) {
  const doubles = model.topics.filter((topic) => topic.near_duplicate).length;
  const duplicates = doubles ? `${counted(doubles, "near-duplicate")}` : "No near-duplicates";
  if (known(model.coherence))
    return finding(worded`Topic quality`, `Coherence ${fixed(model.coherence, 2)}`,
      worded`Whether a topic's top terms occur in the same documents (NPMI): 0 is chance, 1 always. ${duplicates}.`);
  return finding(worded`Topic quality`, duplicates,
    worded`Those are topics with almost the same terms. For coherence too, name the input after the model.`,
    doubles ? "doubt" : "");
}

function modelFindings(model) {
  return [qualityFinding(model), seedsFinding(model), fitFinding(model), identifiabilityFinding(model)];
}

function convergenceChart({ attributes, history, loss }) {
  const relative = loss !== "kl" && history.every((record) => known(record.relative_error));
  const points = history.map((record) => {
    const y = relative ? record.relative_error : record.loss;
    const title = `Iteration ${record.iteration}: ${significant(y, 6)} after ${significant(record.seconds, 3)} s`;
    return { x: record.iteration, y, title };
  }).filter((point) => known(point.y));
  const level = relative && known(attributes.svd_bound)
    ? { value: attributes.svd_bound, label: boundName(attributes) } : null;
  const measure = relative ? "relative error" : loss === "kl" ? "KL divergence" : "loss";
  const meaning = `The ${measure} after each iteration. A level end means that more would gain little.` +
    (level ? " No matrix of this rank can get below the SVD bound." : "");
  return points.length > 0 &&
    figure("Convergence", meaning, lineChart({ points, label: "Convergence", xTitle: "iteration", level }));
}

// A line for each topic, which leads to its card.
function sharesChart(model) {
  const longest = highest(model.topics.map((topic) => topic.share));
  const lines = [...model.topics].sort((a, b) => b.share - a.share).map((topic) => html("li", {},
    topicLink(topic.topic, { class: `bar ${stabilityTone(topic)}`, style: barLength(topic.share, longest) },
      html("b", {}, String(topic.topic)), html("bdi", {}, gist(topic, 5)),
      faint(percent(topic.share, decimalsFor(longest))))));
  const whole = report.loss === "kl" ? "all the counts" : "the model, with vague ones counted for what they explain";
  const doubts = model.topics.some((topic) => ["doubt", "bad"].includes(stabilityTone(topic)));
  const meaning = worded`Each topic's top terms, and its share of ${whole}.`;
  return figure(worded`The topics at a glance`,
    doubts ? `${meaning} Amber and red ones do not recur reliably.` : meaning,
    html("div", { class: lines.length > WHOLE_LIST ? "glance long" : "glance" }, html("ol", {}, lines)));
}
