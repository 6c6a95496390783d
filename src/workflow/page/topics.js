// The topics' cards, and the search through their terms.
"use strict";

const STEADY = 0.8; // a topic that this share of the runs found is shown as steady
const RARE = 0.5;
const DEEP_MATCHES = 3; // how many matches from further down its list a card adds

function stabilityTone({ stability }) {
  if (!known(stability?.mean_cosine)) return "";
  return stability.found >= STEADY ? "good" : stability.found >= RARE ? "doubt" : "bad";
}

function countSteady(topics) {
  return topics.filter((topic) => stabilityTone(topic) === "good").length;
}

function gist(topic) {
  return topic.terms.slice(0, 4).map((term) => visible(term.name)).join(", ");
}

// A pattern for each word of a query, which matches that text in any case.
function queryPatterns(query) {
  return query.split(/[\s,]+/).filter(Boolean)
    .map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu"));
}

function matchingTerms(topic, pattern) {
  return [...topic.terms, ...topic.specific_terms].filter((term) => pattern.test(visible(term.name)));
}

// The weight of the best match of the word that matches worst: 0 unless all words match.
function relevance(topic, patterns) {
  return Math.min(...patterns.map((pattern) =>
    matchingTerms(topic, pattern).reduce((most, term) => Math.max(most, term.weight), 0)));
}

function highlighted(name, patterns) {
  const match = patterns.map((pattern) => pattern.exec(name)).find(Boolean);
  if (!match) return name;
  return [name.slice(0, match.index), html("mark", {}, match[0]), name.slice(match.index + match[0].length)];
}

function termBars(topic, view) {
  const listed = topic[view.ranking].slice(0, view.top);
  const deep = view.patterns.flatMap((pattern) => matchingTerms(topic, pattern)
    .filter((term) => !listed.some(({ index }) => index === term.index)).slice(0, DEEP_MATCHES));
  const terms = [...new Map([...listed, ...deep].map((term) => [term.index, term])).values()];
  const longest = terms.reduce((most, term) => Math.max(most, term.weight), 0);
  if (terms.length === 0) return html("p", { class: "terms faint" }, "This topic has no weight.");
  return html("ol", { class: "terms" }, terms.map((term) => {
    const name = visible(term.name);
    const title = `${name}: ${percent(term.weight)} of this topic, which holds ${percent(term.share, 0)} of the term`;
    return html("li", { style: `--length: ${100 * term.weight / longest}%`, title },
      html("bdi", {}, highlighted(name, view.patterns)), faint(percent(term.weight, decimalsFor(longest))));
  }));
}

function documentList({ documents }) {
  const heading = html("li", {}, faint("top documents"), faint("weight"));
  return documents?.length > 0 && html("ol", { class: "documents" }, heading, documents.map((entry) => {
    const name = visible(entry.name);
    const cut = Math.max(0, name.search(/\/[^/]*$|:\d+$/)); // a long name keeps its file or line
    const title = `${name}: this topic is ${percent(entry.share, 0)} of it`;
    return html("li", { title },
      html("bdi", {},
        html("span", { class: "start" }, name.slice(0, cut)),
        html("span", { class: "end" }, name.slice(cut))),
      faint(significant(entry.weight, 3)));
  }));
}

function stabilityBadge(topic) {
  const { found, mean_cosine, min_cosine, silhouette, weight_spread } = topic.stability;
  const title = `Cosine with its matches: mean ${fixed(mean_cosine, 2)}, least ${fixed(min_cosine, 2)}. ` +
    `Silhouette ${fixed(silhouette, 2)}. Weight spread ${percent(weight_spread, 0)}.`;
  return [
    badge(`in ${percent(found, 0)} of runs`, title, stabilityTone(topic)),
    badge(`cosine ${fixed(mean_cosine, 2)}`, title),
  ];
}

function ownBadge(topic) {
  const own = ["term", "document"].filter((kind) => known(topic[`own_${kind}`]));
  const title = own.map((kind) => `Its own ${kind}: ${visible(topic[`own_${kind}`])}`).join("\n");
  return own.length > 0 && badge(`own ${own.join(" and ")}`, title, "own");
}

function duplicateBadge(topic, reveal) {
  const click = (event) => {
    event.preventDefault();
    reveal(topic.nearest_topic);
  };
  return html("a", {
    class: "badge doubt", href: `#topic-${topic.nearest_topic}`, click,
    title: `Cosine ${fixed(topic.nearest_cosine, 3)}`,
  }, `near-duplicate of ${topic.nearest_topic}`);
}

function topicCard(topic, view, reveal) {
  const badges = present([
    known(topic.stability?.mean_cosine) && stabilityBadge(topic),
    known(topic.coherence) && badge(`NPMI ${fixed(topic.coherence, 2)}`, "Coherence of the top terms"),
    topic.near_duplicate && duplicateBadge(topic, reveal),
    ownBadge(topic),
  ]);
  return html("article", { class: "panel topic", id: `topic-${topic.topic}`, tabindex: -1 },
    html("h3", {}, `Topic ${topic.topic}`, faint(percent(topic.share))),
    termBars(topic, view),
    documentList(topic),
    badges.length > 0 && html("p", { class: "badges" }, badges));
}

// Each puts the highest first, and is offered if some topic has that figure.
const ORDERS = {
  share: (topic) => topic.share,
  stability: (topic) => topic.stability?.mean_cosine,
  coherence: (topic) => topic.coherence,
  overlap: (topic) => topic.nearest_cosine,
};

function showTopics(model, view, reveal) {
  const searching = view.patterns.length > 0;
  const score = (topic) => (searching ? relevance(topic, view.patterns) : ORDERS[view.order](topic) ?? -2);
  const topics = model.topics.map((topic) => ({ topic, score: score(topic) }))
    .filter((entry) => !searching || entry.score > 0)
    .sort((a, b) => b.score - a.score);
  document.getElementById("topics").className = view.layout;
  show("count", searching && `${topics.length} of ${model.k} match`);
  show("topics", topics.map(({ topic }) => topicCard(topic, view, reveal)));
}
