// Puts the page together from its data, and keeps it in step with the controls.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const search = document.getElementById("search");
const view = {
  k: report.sweep ? firstK(report.sweep) : report.models[0].k,
  top: report.top, patterns: [], ranking: "terms", order: "share", layout: "cards",
};

const GLOSSARY = {
  "Share": "A topic's share of the total weight in W.",
  "Weight": "Of a term, its share of the topic. Of a document, its entry of W, in the input's units.",
  "Specificity": "Weight × log(weight / the term's weight in the whole corpus): terms that all topics use sink.",
  "In n% of runs": "The share of a sweep's runs that found the topic. Its cosine is the mean with its matches there.",
  "Weight spread": "The share of the documents' weight that moves between topics from run to run.",
  "Own term, own document": "One that the other topics have next to no part in. If every topic has both, no other " +
    "non-negative factors give the same product WH. Another seed can still end at another product.",
  "NPMI": "Whether the ten heaviest terms occur in the same documents: −1 never, 0 as by chance, 1 always.",
  "Near-duplicate": "A topic whose term weights have a cosine of 0.9 or more with another's. Overlap is that cosine.",
};

function shownModel() {
  return report.models.find((model) => model.k === view.k);
}

function update(changes) {
  Object.assign(view, changes);
  showTopics(shownModel(), view, reveal);
}

function reveal(number) {
  search.value = "";
  update({ patterns: [] });
  const card = document.getElementById(`topic-${number}`);
  card.scrollIntoView({ block: "center" });
  card.focus();
}

function pickK(k) {
  update({ k });
  show("sweep", sweepTable(report, k, pickK));
  document.getElementById("choose-k").value = k;
}

function chooser(key, label, options, choose = (value) => update({ [key]: value })) {
  return html("label", {}, label,
    html("select", { id: `choose-${key}`, change: (event) => choose(event.target.value) },
      options.map(([value, text]) => html("option", { value }, text))));
}

function showControls() {
  const topics = report.models.flatMap((model) => model.topics);
  const orders = Object.keys(ORDERS).filter((name) => topics.some((topic) => known(ORDERS[name](topic))));
  const depth = topics.reduce((most, topic) => Math.max(most, topic.terms.length), 0);
  search.placeholder = `Search each topic's top ${counted(depth, "term")}`;
  search.addEventListener("input", () => update({ patterns: queryPatterns(search.value) }));
  show("controls",
    report.sweep && chooser("k", "k", report.models.map(({ k }) => [k, String(k)]), (k) => pickK(Number(k))),
    chooser("ranking", "Terms by", [["terms", "weight"], ["specific_terms", "specificity"]]),
    chooser("order", "Sort by", orders.map((name) => [name, name])),
    chooser("layout", "View", [["cards", "cards"], ["list", "list"]]));
}

function showHeading() {
  const size = report.sweep
    ? `A sweep of ${counted(report.sweep.restarts, "run")} at k = ${report.models.map(({ k }) => k).join(", ")}`
    : counted(view.k, "topic");
  document.title = `${visible(report.file)} · parnmf`;
  show("title", visible(report.file));
  show("subtitle", [size, counted(report.rows, "document"), counted(report.cols, "term"),
    report.loss === "kl" ? "KL loss" : "Frobenius loss"].join(" · "));
}

function definitions(title, entries) {
  return html("details", { class: "panel" }, html("summary", {}, title),
    html("dl", {}, Object.entries(entries).map(([name, value]) =>
      [html("dt", {}, visible(name)), html("dd", {}, visible(String(value)))])));
}

function showPage() {
  const { findings, charts } = report.sweep ? sweepOverview(report, pickK) : modelOverview(report, reveal);
  showHeading();
  show("findings", findings);
  showControls();
  if (report.sweep) pickK(view.k);
  else update({});
  show("notes", definitions("How to read this page", GLOSSARY),
    report.attributes && definitions("Options and attributes", report.attributes));
  showCharts(charts);
  addEventListener("resize", () => showCharts(charts));
  matchMedia("print").addEventListener("change", () => showCharts(charts));
}

showPage();
