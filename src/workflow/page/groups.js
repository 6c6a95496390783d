// The topics' prevalence by each field: a small chart for each topic, and a table of them all.
"use strict";

const FIRST_CHARTS = 24; // the rest are drawn on request
const GROUPS_IN_A_CHART = 8;

// A topic's figures in each group.
function estimates(field, topic) {
  const c = topic.topic - 1;
  return field.groups.map((group) => ({
    name: visible(group.group), documents: group.documents,
    x: group.position, y: group.prevalence[c], low: group.low[c], high: group.high[c],
  }));
}

function interval({ low, high }) {
  return `${(100 * low).toFixed(1)}–${percent(high, 1)}`;
}

// The wide interval of one small group must not flatten the rest, so it may leave the chart.
function chartTop(points) {
  return Math.min(highest(points.map((p) => p.high)), 1.5 * highest(points.map((p) => p.y))) || 1;
}

// Round years or numbers; but within a few years, some of the dates themselves.
function timeAxis(field, points) {
  const xs = points.map((p) => p.x);
  const dated = field.kind === "time" && xs.at(-1) - xs[0] < 4;
  const leastStep = field.kind === "time" && !dated ? 1 : 0;
  const xAxis = (width) => {
    const axis = linearAxis(xs, { margin: 0.02, ticks: width / 70, leastStep });
    const near = (place) => xs.find((x) => axis.place(x) >= place);
    const apart = (x, i, all) => known(x) && (i === 0 || axis.place(x) - axis.place(all[i - 1]) > 0.28);
    return dated ? { ...axis, ticks: (xs.length > 3 ? [0.1, 0.45, 0.8].map(near) : xs).filter(apart) } : axis;
  };
  const xText = (x) => (dated ? points[xs.indexOf(x)].name.replace(/[T ]\d+:.*/, "")
    : String(Number(x.toPrecision(12))));
  return { xAxis, xText };
}

function trendChart(field, topic) {
  const points = estimates(field, topic).map((p) =>
    ({ ...p, title: `${p.name}: ${percent(p.y, 1)} (${interval(p)}), ${counted(p.documents, "document")}` }));
  return lineChart({
    points, ...timeAxis(field, points), label: worded`Topic ${topic.topic} by ${visible(field.field)}`,
    yAxis: linearAxis([0, chartTop(points)], { margin: 0.02, ticks: 4 }), yText: (y) => `${significant(100 * y)}%`,
  });
}

// Of many groups it shows those where the topic is most surely common, which a group of one is not.
function intervalChart(field, topic) {
  let points = estimates(field, topic);
  if (points.length > GROUPS_IN_A_CHART)
    points = points.sort((a, b) => b.low - a.low || b.y - a.y).slice(0, GROUPS_IN_A_CHART).sort((a, b) => b.y - a.y);
  const top = chartTop(points);
  const place = (share) => `${Math.min(100, 100 * share / top)}%`;
  return html("ol", { class: "intervals" }, points.map((p) => html("li", {},
    html("bdi", {}, p.name),
    html("span", {
      class: "track", role: "img", "aria-label": interval(p),
      style: `--mean: ${place(p.y)}; --low: ${place(p.low)}; --high: ${place(p.high)}`,
    }),
    faint(percent(p.y, 1)))));
}

function groupTable(field, topics) {
  const columns = topics.map((topic) => estimates(field, topic));
  const tops = columns.map((points) => highest(points.map((p) => p.y)) || 1);
  const cell = (p, top) =>
    html("td", { style: `--heat: ${100 * p.y / top}%` }, percent(p.y, 1), html("br", {}), faint(interval(p)));
  return html("div", { class: "scrolled", tabindex: 0 }, html("table", {},
    html("thead", {}, html("tr", {}, html("th", {}, visible(field.field)), html("th", {}, worded`documents`),
      topics.map((topic) => html("th", {}, String(topic.topic), html("br", {}), html("bdi", {}, gist(topic, 1)))))),
    html("tbody", {}, columns[0].map((group, g) => html("tr", {},
      html("th", {}, html("bdi", {}, group.name)), html("td", {}, group.documents.toLocaleString("en")),
      columns.map((points, c) => cell(points[g], tops[c])))))));
}

// It is filled when it is first opened.
function onRequest(title, content) {
  const toggle = ({ target }) => target.children.length === 1 && fill(target, {}, [content()]);
  return html("details", { class: "more", toggle }, html("summary", {}, title));
}

function groupLegend(field) {
  const ordered = field.kind !== "category";
  return legend(present([
    worded`A topic's mean share of a document. The ${ordered ? "band" : "line"} is a 95% interval, which takes the
      documents as independent and the topics as given. Each chart has its own scale.`,
    !ordered && field.groups.length > GROUPS_IN_A_CHART &&
      worded`It shows the ${GROUPS_IN_A_CHART} of ${field.groups.length} groups where the topic is most surely common.`,
    field.ungrouped > 0 && `Left out: ${counted(field.ungrouped, "document")} with no value.`,
  ]).join(" "));
}

function groupSection(field, { topics }) {
  const chart = field.kind === "category" ? intervalChart : trendChart;
  const charts = (some) => html("div", { class: "multiples" }, some.map((topic) => html("figure", {},
    html("figcaption", {},
      topicLink(topic.topic, {}, html("b", {}, String(topic.topic)), html("bdi", {}, gist(topic, 4)))),
    chart(field, topic))));
  const rest = topics.slice(FIRST_CHARTS);
  return field.groups.length > 0 && html("section", { class: "panel prevalence" },
    html("h3", {}, worded`Topics by `, html("bdi", {}, visible(field.field))),
    groupLegend(field),
    charts(topics.slice(0, FIRST_CHARTS)),
    rest.length > 0 && onRequest(`${counted(rest.length, "more topic")}`, () => charts(rest)),
    onRequest("All figures as a table", () => groupTable(field, topics)));
}
