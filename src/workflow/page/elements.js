// Making elements and writing numbers. Text reaches the page only as text nodes and attribute
// values, never as markup, so no name in the data can become an element.
"use strict";

const DATA = document.getElementById("data").textContent;
const report = JSON.parse(DATA);
const nouns = report.nouns ?? report.models[0].nouns;

// The page is written for text. For cells it speaks of programs, cells and genes instead.
function reword(text) {
  const words = { topic: nouns.component, document: nouns.row, term: nouns.column };
  return text.replace(/\b(topic|document|term)(?=s?\b)/gi, (word) =>
    words[word] ?? capitalized(words[word.toLowerCase()]));
}

// A template that is reworded, but for the values in it, which may be the user's.
function worded(pieces, ...values) {
  return String.raw({ raw: pieces.map(reword) }, ...values);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (known(value)) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function show(id, ...children) {
  document.getElementById(id).replaceChildren(...present(children));
}

// Lets a list of children hold lists, and `condition && child`.
function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

function known(value) {
  return value !== null && value !== undefined;
}

function faint(text) {
  return html("span", { class: "faint" }, text);
}

function badge(text, tone = "") {
  return html("span", { class: `badge ${tone}` }, text);
}

// A line that says what some figures mean.
function legend(text) {
  return html("p", { class: "legend" }, text);
}

// Entries are [name, meaning].
function definitions(entries) {
  return html("dl", {}, entries.map(([name, meaning]) => [html("dt", {}, name), html("dd", {}, meaning)]));
}

function highest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

// Control characters, and marks that reorder a line, appear as they do on a terminal.
function visible(name) {
  return name.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return character < "\x80" ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

function capitalized(text) {
  return text.replace(/^(?!k\b)./, (letter) => letter.toUpperCase());
}

function fixed(value, decimals) {
  return known(value) ? value.toFixed(decimals).replace("-", "−") : "–";
}

function significant(value, digits = 4) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e10)) return value.toExponential(digits - 1);
  return value.toLocaleString("en", { maximumSignificantDigits: digits });
}

// Enough for two digits of this share as a percentage.
function decimalsFor(share) {
  return share > 0 ? Math.min(6, Math.max(1, -1 - Math.floor(Math.log10(share)))) : 1;
}

function percent(share, decimals = decimalsFor(share)) {
  return known(share) ? `${(100 * share).toFixed(decimals)}%` : "–";
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${reword(noun)}${count === 1 ? "" : "s"}`;
}
