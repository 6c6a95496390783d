// Charts in SVG, drawn at the size that the page gives them.
"use strict";

const MARGIN = { top: 10, right: 10, bottom: 34 };

function roundTicks(low, high, wanted, leastStep = 0) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((m) => m * power >= rough));
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, i) => (first + i) * step + 0);
}

// An axis over `values`: its ticks, and a value's place along it from 0 to 1.
function linearAxis(values, { margin = 0.06, ticks = 5, leastStep = 0 } = {}) {
  let low = Math.min(...values);
  let high = Math.max(...values);
  const flat = high - low <= 1e-6 * Math.abs(high);
  const room = flat ? leastStep || Math.abs(high) / 100 || 1 : margin * (high - low);
  low = low >= 0 ? Math.max(0, low - room) : low - room;
  high += room;
  return { ticks: roundTicks(low, high, ticks, leastStep), place: (v) => (v - low) / (high - low) };
}

function logAxis(values) {
  const least = Math.min(...values.filter((value) => value > 0));
  const exponent = (value) => Math.log10(Math.max(value, least));
  const axis = linearAxis(values.map(exponent), { leastStep: 1 });
  return { ticks: axis.ticks.map((t) => 10 ** t), place: (v) => axis.place(exponent(v)) };
}

// Draws the axes, and gives the functions from values to pixels.
function frame(width, height, xAxis, yAxis, xTitle, yText = (value) => significant(value, 7)) {
  const left = 10 + 7 * Math.max(...yAxis.ticks.map((tick) => yText(tick).length), 1);
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const x = (value) => left + xAxis.place(value) * (right - left);
  const y = (value) => bottom - yAxis.place(value) * (bottom - MARGIN.top);
  const axes = [
    yAxis.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    xAxis.ticks.map((tick) =>
      svg("text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, significant(tick, 9))),
    svg("text", { x: (left + right) / 2, y: height - 2, "text-anchor": "middle" }, xTitle),
  ];
  return { x, y, left, right, bottom, axes };
}

// Upright strips that name the nearest point under the pointer, and pick it on a click.
function targets(at, points) {
  const edge = (i) =>
    i === 0 ? at.left : i === points.length ? at.right : (at.x(points[i - 1].x) + at.x(points[i].x)) / 2;
  return points.map((point, i) =>
    svg("rect", {
      class: point.pick ? "target link" : "target", click: point.pick,
      x: edge(i), y: MARGIN.top, width: edge(i + 1) - edge(i), height: at.bottom - MARGIN.top,
    }, svg("title", {}, point.title)));
}

function trace(at, points, key) {
  return points.filter((p) => known(p[key])).map((p) => `${at.x(p.x)},${at.y(p[key])}`).join(" ");
}

function levelRule(at, { value, label }) {
  const y = at.y(value);
  return [
    svg("line", { class: "rule", x1: at.left, x2: at.right, y1: y, y2: y }),
    svg("text", { class: "rule-label", x: at.left + 4, y: y - 5 }, label),
  ];
}

function uprightRule(at, value) {
  return svg("line", { class: "rule", x1: at.x(value), x2: at.x(value), y1: MARGIN.top, y2: at.bottom });
}

// Points are { x, y, title } and may have `pick`, a band from `low` to `high`, and a `second` y.
function lineChart({ points, xTitle, level, marked, include = [] }) {
  const values = [...points.flatMap((p) => [p.y, p.low, p.high, p.second]), level?.value, ...include]
    .filter(known);
  const steep = include.length === 0 && Math.max(...values) > 100 * Math.min(...values.filter((v) => v > 0));
  return (width, height) => {
    const xAxis = linearAxis(points.map((p) => p.x), { margin: 0.02, ticks: width / 60, leastStep: 1 });
    const at = frame(width, height, xAxis, steep ? logAxis(values) : linearAxis(values), xTitle);
    const band = `${trace(at, points, "low")} ${trace(at, [...points].reverse(), "high")}`;
    const dotted = points.length <= 30 ? points : points.slice(-1);
    return [
      svg("polygon", { class: "band", points: band }),
      at.axes,
      level && levelRule(at, level),
      marked && uprightRule(at, marked),
      svg("polyline", { class: "curve second", points: trace(at, points, "second") }),
      svg("polyline", { class: "curve", points: trace(at, points, "y") }),
      dotted.map((p) => svg("circle", { class: "dot", cx: at.x(p.x), cy: at.y(p.y), r: 4 })),
      targets(at, points),
    ];
  };
}

// Points are { x, y, title, pick, tone }, with x counting from 1 and y a share.
function columnChart({ points, xTitle }) {
  return (width, height) => {
    const xAxis = linearAxis([0.5, points.length + 0.5], { margin: 0, ticks: width / 60, leastStep: 1 });
    const at = frame(width, height, xAxis, linearAxis([0, ...points.map((p) => p.y)]), xTitle,
      (share) => `${significant(100 * share)}%`);
    const breadth = Math.min(48, 0.78 * (at.x(2) - at.x(1)));
    return [
      at.axes,
      points.map((p) => svg("rect", {
        class: `column ${p.tone ?? ""}`, rx: Math.min(2, breadth / 4),
        x: at.x(p.x) - breadth / 2, y: at.y(p.y), width: breadth, height: at.bottom - at.y(p.y),
      })),
      targets(at, points),
    ];
  };
}

// Charts are { title, note, draw }. They are laid out first, so that each knows its size.
function showCharts(charts) {
  const areas = charts.map(() => html("div", {}));
  show("charts", charts.map(({ title, note }, i) =>
    html("figure", { class: "panel" },
      html("figcaption", {}, html("h3", {}, title), faint(note)), areas[i])));
  charts.forEach(({ title, draw }, i) => {
    const { clientWidth: width, clientHeight: height } = areas[i];
    areas[i].append(svg("svg", { width, height, role: "img", "aria-label": title }, draw(width, height)));
  });
}
