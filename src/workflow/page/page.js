// Puts the page together from its data. The view is all that the reader has chosen: the controls
// and the cards are both drawn from it, and the browser's history keeps it, so Back restores both.
"use strict";

const search = document.getElementById("search");
const toolbar = document.getElementById("toolbar");
const view = {
  page: DATA.length, // a file may be reloaded after another report has replaced it
  k: report.sweep ? firstK(report.sweep) : report.models[0].k,
  query: "", byMatch: true, ranking: "terms", order: "share", layout: "cards",
};

function showView() {
  const searching = parseQuery(view.query).length > 0;
  if (!searching) view.byMatch = true;
  if (search.value !== view.query) search.value = view.query;
  document.querySelector("#choose-order option").hidden = !searching;
  for (const select of toolbar.querySelectorAll("select"))
    select.value = select.name === "order" && searching && view.byMatch ? "match" : view[select.name];
  for (const line of document.querySelectorAll("[data-k]"))
    line.classList.toggle("shown", Number(line.dataset.k) === view.k);
  showTopics(report.models.find((model) => model.k === view.k), view);
}

// The reader is brought to the first cards if they have scrolled past, or if matches lie too low to see.
function update(changes) {
  const cards = document.getElementById("cards");
  const { top } = cards.getBoundingClientRect();
  Object.assign(view, changes);
  showView();
  if (top < 0 || (changes.query && top > innerHeight / 2)) cards.scrollIntoView();
  history.replaceState(view, "");
}

// Goes to a topic's card, as a step that Back undoes.
function reveal(number) {
  history.replaceState(view, "");
  history.pushState(view, "");
  update({ query: "" });
  const card = document.getElementById(`topic-${number}`);
  const covered = getComputedStyle(toolbar).position === "sticky" ? toolbar.offsetHeight : 0;
  card.focus({ preventScroll: true });
  scrollBy(0, card.getBoundingClientRect().top - covered - 8);
}

function restoreView() {
  if (history.state?.page === view.page) Object.assign(view, history.state);
  showView();
}

function chooser(name, label, options, changes = (value) => ({ [name]: value })) {
  const change = (event) => update(changes(event.target.value));
  return html("label", {}, label, html("select", { id: `choose-${name}`, name, autocomplete: "off", change },
    options.map(([value, text]) => html("option", { value }, text))));
}

function showControls() {
  const topics = report.models.flatMap((model) => model.topics);
  const orders = Object.keys(ORDERS).filter((name) => topics.some((topic) => known(ORDERS[name](topic))));
  const rankings = Object.entries(RANKINGS).filter(([list]) => topics[0][list]);
  const prompt = worded`Search terms`;
  fill(search, { placeholder: prompt, "aria-label": prompt, input: () => update({ query: search.value }) }, []);
  show("topics-title", worded`Topics`);
  show("controls",
    report.sweep && chooser("k", "k", report.models.map(({ k }) => [k, String(k)]), (k) => ({ k: Number(k) })),
    chooser("ranking", worded`Terms by`, rankings.map(([list, { name }]) => [list, name])),
    chooser("order", "Sort by", [["match", "best match"], ...orders.map((name) => [name, name])],
      (order) => (order === "match" ? { byMatch: true } : { order, byMatch: false })),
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

function showModel(model) {
  const attributes = Object.entries(report.attributes).map(([name, value]) =>
    [visible(name), visible(typeof value === "object" ? JSON.stringify(value) : String(value))]);
  show("findings", modelFindings(model));
  show("charts", sharesChart(model));
  show("groups", model.prevalence?.map((field) => groupSection(field, model)));
  show("notes", convergenceChart(report),
    html("details", { class: "panel" }, html("summary", {}, "Options and attributes"), definitions(attributes)));
}

function showSweep(sweep) {
  show("findings", sweepFindings(sweep));
  show("charts", sweepCharts(sweep));
  show("sweep", sweepTable(sweep));
}

showHeading();
showControls();
if (report.sweep) showSweep(report.sweep);
else showModel(report.models[0]);
restoreView();
addEventListener("popstate", restoreView);
