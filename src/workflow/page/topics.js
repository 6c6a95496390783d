// The topics' cards.
"use strict";

const STEADY = 0.8; // a topic that this share of the runs found is shown as steady
const RARE = 0.5;
const DEEP_MATCHES = 3; // how many matches from further down its lists a card adds

// The lists that a card can show: what to call each, the figure that ranks it, and what that means.
const RANKINGS = {
  terms: {
    name: "weight", figure: "weight", written: (value, longest) => percent(value, decimalsFor(longest)),
    meaning: "A bar is a term's weight, which is its share of the topic.",
  },
  specific_terms: {
    name: "specificity", figure: "specificity", written: (value) => significant(value, 2),
    meaning: "A bar is a term's specificity: weight × log(weight / its weight in all topics), so shared terms sink.",
  },
  markers: {
    name: "marker score", figure: "score", written: (value) => significant(value, 2),
    meaning: "A bar is a term's marker score: how far it rises, in standard deviations, with the topic's weight.",
  },
};

// Each puts the highest first, and is offered if some topic has that figure.
const ORDERS = {
  share: (topic) => topic.share,
  number: (topic) => 1 / topic.topic,
  stability: (topic) => topic.stability?.mean_cosine,
  coherence: (topic) => topic.coherence,
  overlap: (topic) => topic.nearest_cosine,
};

function stabilityTone({ stability }) {
  if (!known(stability?.mean_cosine)) return "";
  return stability.found >= STEADY ? "good" : stability.found >= RARE ? "doubt" : "bad";
}

function countSteady(topics) {
  return topics.filter((topic) => stabilityTone(topic) === "good").length;
}

// Its name, or its first markers or terms.
function gist(topic, count) {
  const terms = (topic.markers?.length ? topic.markers : topic.terms).slice(0, count);
  return visible(topic.name ?? terms.map((term) => term.name).join(", "));
}

function topicLink(number, attributes, ...children) {
  const click = (event) => {
    event.preventDefault();
    reveal(number);
  };
  return html("a", { ...attributes, href: `#topic-${number}`, click }, children);
}

function barLength(value, longest) {
  return `--length: ${longest > 0 ? Math.max(0, 100 * value / longest) : 0}%`;
}

// The top of the chosen list, and below it any matches that it lacks.
function termBars(topic, ranking, words) {
  const { figure, written } = RANKINGS[ranking];
  const listed = topic[ranking].slice(0, report.top);
  if (listed.length === 0) return html("p", { class: "terms faint" }, worded`This topic has no weight.`);
  const found = words.map((word) => matches(topic, word));
  const names = new Set(found.flat().map((entry) => entry.name));
  const shown = new Set([topic.name, ...listed.map((term) => term.name)]);
  const deep = found.flatMap((entries) => entries.slice(0, DEEP_MATCHES))
    .filter((entry) => !shown.has(entry.name) && shown.add(entry.name))
    .map((entry) => ({ ...(topic[ranking].find((term) => term.name === entry.name) ?? entry), deep: true }));
  const longest = highest(listed.map((term) => term[figure]));
  return html("ol", { class: "terms" }, [...listed, ...deep].map((term) =>
    html("li", { class: term.deep ? "bar deep" : "bar", style: barLength(term[figure] ?? 0, longest) },
      html("bdi", {}, names.has(term.name) ? html("mark", {}, visible(term.name)) : visible(term.name)),
      faint(known(term[figure]) ? written(term[figure], longest) : term.role ?? ""))));
}

// A text shows its first lines, and opens to show the rest.
function documentItem(entry, topic) {
  const heading = html("span", { class: "heading" },
    html("bdi", {}, visible(entry.name)), faint(percent(entry.share, 0)));
  if (!entry.text) return html("li", {}, heading);
  const text = html("span", { class: "text", dir: "auto" }, markedText(visible(entry.text), topic));
  return html("li", {}, html("details", {}, html("summary", {}, heading, text)));
}

function documentList(topic) {
  return topic.documents?.length > 0 &&
    html("ol", { class: "documents" }, topic.documents.map((entry) => documentItem(entry, topic)));
}

// A topic's figures as [badge, meaning].
function topicFigures(topic) {
  const { found, mean_cosine, min_cosine, silhouette, weight_spread } = topic.stability ?? {};
  const own = ["term", "document"].filter((kind) => known(topic[`own_${kind}`]));
  const owned = own.map((kind) => `the ${reword(kind)} ${visible(topic[`own_${kind}`])}`).join(" or ");
  return [
    known(mean_cosine) && [badge(`in ${percent(found, 0)} of runs`, stabilityTone(topic)),
      worded`The share of the sweep's runs that found it. ${percent(weight_spread, 0)} of its documents' weight moves
        between runs.`],
    known(mean_cosine) && [badge(`cosine ${fixed(mean_cosine, 2)}`),
      `The mean with its matches in the other runs, where 1 is the same. The least is ${fixed(min_cosine, 2)}, and
        the silhouette ${fixed(silhouette, 2)}.`],
    known(topic.coherence) && [badge(`coherence ${fixed(topic.coherence, 2)}`),
      worded`Whether its ten heaviest terms occur in the same documents: −1 never, 0 as by chance, 1 always.`],
    own.length > 0 && [badge(reword(`own ${own.join(" and ")}`)),
      worded`The other topics have next to nothing of ${owned}.`],
  ].filter(Boolean);
}

// The badges open to say what they mean.
function badges(topic) {
  const figures = topicFigures(topic);
  return html("div", { class: "badges" },
    topic.near_duplicate && topicLink(topic.nearest_topic, { class: "badge doubt" },
      `near-duplicate of ${topic.nearest_topic}, cosine ${fixed(topic.nearest_cosine, 2)}`),
    figures.length > 0 && html("details", {}, html("summary", {}, figures.map(([mark]) => mark)),
      definitions(figures.map(([mark, meaning]) => [mark.textContent, meaning]))));
}

function topicCard(topic, ranking, words) {
  return html("article", { class: "panel topic", id: `topic-${topic.topic}`, tabindex: -1 },
    html("h3", {},
      html("span", {}, worded`Topic ${topic.topic}`, topic.name && [": ", html("bdi", {}, visible(topic.name))]),
      faint(percent(topic.share))),
    termBars(topic, ranking, words),
    documentList(topic),
    badges(topic));
}

function cardKey({ topics }, ranking) {
  const documents = topics.flatMap((topic) => topic.documents ?? []);
  return reword(present([
    "Beside a topic's number is its share.",
    RANKINGS[ranking].meaning,
    documents.length > 0 && "Below are the documents with most of the topic, and its share of each.",
    documents.some((entry) => entry.text) && "Its words are marked. Open a text for more, or a badge for its meaning.",
  ]).join(" "));
}

function noMatch(model, query) {
  const depth = highest(model.topics.map((topic) => topic.terms.length));
  return html("p", { class: "panel nothing" },
    worded`No topic has “${visible(query.trim())}” among its top ${depth} terms. Try fewer words, or part of one. `,
    html("button", { click: () => update({ query: "" }) }, worded`Show all topics`));
}

function showTopics(model, { query, byMatch, order, ranking, layout }) {
  const words = parseQuery(query);
  const searching = words.length > 0;
  const found = model.topics.map((topic) => ({ topic, fit: searching ? relevance(topic, words) : 1 }))
    .filter(({ fit }) => fit > 0);
  const score = ({ topic, fit }) => (searching && byMatch ? fit : ORDERS[order](topic) ?? -2);
  found.sort((a, b) => score(b) - score(a));
  document.getElementById("topics").className = searching ? `${layout} found` : layout;
  show("count", searching && `${found.length} of ${model.k} match`);
  show("key", cardKey(model, ranking));
  show("topics", found.length ? found.map(({ topic }) => topicCard(topic, ranking, words)) : noMatch(model, query));
}
