// Charts in SVG, drawn at the size that the page gives them.
"use strict";

const MARGIN = { top: 10, right: 14, bottom: 22 };
const X_TITLE_HEIGHT = 14;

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
function frame(width, height, xAxis, yAxis, { xTitle, xText = String, yText = (y) => significant(y, 7) }) {
  const left = 10 + 7 * Math.max(...yAxis.ticks.map((tick) => yText(tick).length), 1);
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom - (xTitle ? X_TITLE_HEIGHT : 0);
  const x = (value) => left + xAxis.place(value) * (right - left);
  const y = (value) => bottom - Math.min(1, yAxis.place(value)) * (bottom - MARGIN.top);
  const axes = [
    yAxis.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, yText(tick)),
    ]),
    xAxis.ticks.map((tick) => svg("text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, xText(tick))),
    xTitle && svg("text", { x: (left + right) / 2, y: height - 2, "text-anchor": "middle" }, xTitle),
  ];
  return { x, y, left, right, bottom, axes };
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

function yAxisFor({ points, level, include = [] }) {
  const values = [...points.flatMap((p) => [p.y, p.low, p.high, p.second]), level?.value, ...include].filter(known);
  const steep = include.length === 0 && Math.max(...values) > 100 * Math.min(...values.filter((v) => v > 0));
  return steep ? logAxis(values) : linearAxis(values);
}

function drawLines(chart, at) {
  const { points, level, marked } = chart;
  const band = `${trace(at, points, "low")} ${trace(at, [...points].reverse(), "high")}`;
  return [
    at.axes,
    svg("polygon", { class: "band", points: band }),
    level && levelRule(at, level),
    marked && uprightRule(at, marked),
    svg("polyline", { class: "curve second", points: trace(at, points, "second") }),
    svg("polyline", { class: points.length > 60 ? "curve fine" : "curve", points: trace(at, points, "y") }),
    points.length <= 30 && points.map((p) => svg("circle", { class: "dot", cx: at.x(p.x), cy: at.y(p.y), r: 3.5 })),
  ];
}

// A chart and a line that reads out the point that the pointer, a tap or the arrow keys chose.
// Points are { x, y, title } and may have `pick`, a band from `low` to `high`, and a `second` y.
// The chart may bring its own `yAxis`, and `xAxis` as a function of its width.
function lineChart(chart) {
  const { points, label } = chart;
  const readout = html("p", { class: "readout", "aria-live": "polite" });
  const cursor = svg("circle", { class: "cursor", r: 0 });
  let at = null;
  let chosen = -1;
  const choose = (index) => {
    chosen = Math.max(0, Math.min(points.length - 1, index));
    fill(cursor, { cx: at.x(points[chosen].x), cy: at.y(points[chosen].y), r: 5 }, []);
    readout.textContent = points[chosen].title;
  };
  const point = (event) => {
    const distances = points.map((p) => Math.abs(at.x(p.x) - event.clientX + picture.getBoundingClientRect().x));
    choose(distances.indexOf(Math.min(...distances)));
  };
  const keydown = (event) => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: points.length }[event.key];
    if (event.key === "Enter") points[chosen]?.pick?.();
    if (!known(to)) return;
    event.preventDefault();
    choose(to);
  };
  const click = (event) => {
    point(event);
    points[chosen].pick?.();
  };
  const picture = svg("svg", { tabindex: 0, role: "img", "aria-label": label, pointermove: point, click, keydown });
  const area = html("div", { class: "plot" }, picture);
  new ResizeObserver(() => {
    const { clientWidth: width, clientHeight: height } = area;
    if (width === 0) return;
    const xAxis = chart.xAxis?.(width) ??
      linearAxis(points.map((p) => p.x), { margin: 0.02, ticks: width / 60, leastStep: 1 });
    at = frame(width, height, xAxis, chart.yAxis ?? yAxisFor(chart), chart);
    picture.replaceChildren();
    fill(picture, { viewBox: `0 0 ${width} ${height}` }, [drawLines(chart, at), cursor]);
    if (chosen >= 0) choose(chosen);
  }).observe(area);
  return html("div", {}, area, readout);
}

function figure(title, meaning, content) {
  return html("figure", { class: "panel" }, html("figcaption", {}, html("h3", {}, title), legend(meaning)), content);
}
