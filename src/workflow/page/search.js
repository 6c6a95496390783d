// Finding a query's words among a topic's terms, and a topic's terms in a text.
"use strict";

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
const LONGEST_PHRASE = 5;

// By way of capitals, so that ß is ss.
function caseless(text) {
  return text.normalize("NFC").toUpperCase().toLowerCase();
}

// A search also passes over accents and quotation marks.
function loose(text) {
  return caseless(text).normalize("NFKD").replace(/[\u0300-\u036f"'“”„‘’«»]/g, "")
    .replace(/[łøđ]/g, (letter) => "lod"["łøđ".indexOf(letter)]).trim();
}

// Words are { text, exact }. What stands in quotation marks must match a whole term.
function parseQuery(query) {
  return [...query.matchAll(/["“„«]([^"“”»]*)["“”»]?|[^\s,]+/g)]
    .map(([word, quoted]) => ({ text: loose(quoted ?? word), exact: known(quoted) }))
    .filter((word) => word.text);
}

// 4 for the whole term, 3 for a word of a phrase, 2 for its start, 1 for any fragment, or else 0.
function closeness(key, { text, exact }) {
  if (!key.includes(text)) return 0;
  if (` ${key} `.includes(` ${text} `)) return key === text ? 4 : 3;
  return exact ? 0 : key.startsWith(text) ? 2 : 1;
}

// All that a topic can be found by. `strength`, under 1, orders matches that are equally close.
function searchEntries(topic) {
  const entries = () => present([
    topic.name && { name: topic.name, strength: 0.99 },
    [...topic.terms, ...topic.specific_terms].map((term) => ({ ...term, strength: term.weight / 2 })),
    topic.markers?.map((marker, place) => ({ ...marker, strength: 0.9 / (place + 1), role: "marker" })),
    known(topic.own_term) && { name: topic.own_term, strength: 0, role: worded`own term` },
  ]);
  topic.searchEntries ??= entries().map((entry) => ({ ...entry, key: loose(visible(entry.name)) }));
  return topic.searchEntries;
}

// The entries that a word matches, with the best first.
function matches(topic, word) {
  return searchEntries(topic).filter((entry) => closeness(entry.key, word) > 0)
    .map((entry) => ({ ...entry, fit: closeness(entry.key, word) + entry.strength }))
    .sort((a, b) => b.fit - a.fit);
}

// How well the word that matches worst does: 0 unless all words match.
function relevance(topic, words) {
  return Math.min(...words.map((word) => matches(topic, word)[0]?.fit ?? 0));
}

// The words of a text as { start, end }, cut as parnmf cuts them: by ICU where there are no spaces.
function wordsOf(text) {
  wordsOf.segmenter ??= new Intl.Segmenter("und", { granularity: "word" });
  return [...text.matchAll(/[\p{L}\p{M}\p{N}_]+/gu)].flatMap(({ 0: run, index: start }) =>
    (UNSPACED.test(run) ? [...wordsOf.segmenter.segment(run)] : [{ segment: run, index: 0 }])
      .map(({ segment, index }) => ({ start: start + index, end: start + index + segment.length })));
}

// The text in pieces, with a mark around each of the topic's heaviest words and phrases.
function markedText(text, topic) {
  topic.marked ??= new Set(topic.terms.map((term) => caseless(term.name)));
  const words = wordsOf(text);
  const folded = words.map(({ start, end }) => caseless(text.slice(start, end)));
  const pieces = [];
  let done = 0;
  words.forEach(({ start }, first) => {
    let count = start < done ? 0 : Math.min(LONGEST_PHRASE, words.length - first);
    while (count > 0 && !topic.marked.has(folded.slice(first, first + count).join(" "))) count--;
    if (count === 0) return;
    const { end } = words[first + count - 1];
    pieces.push(text.slice(done, start), html("mark", {}, text.slice(start, end)));
    done = end;
  });
  return [pieces, text.slice(done)];
}
