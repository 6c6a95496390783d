"""`parnmf report`, as a reader meets it in Chromium."""

import json
import os
import re

import h5py
import numpy as np
import pytest

from browser import CHROMIUM, DESKTOP, PHONE, chromium
from fitting import write_counts
from harness import SANITIZED, refusal, run, run_json
from models import HOSTILE_NAMES, numbered, random_factors, write_hostile_model, write_model


@pytest.fixture(name="browser", scope="module")
def one_browser(tmp_path_factory):
    if not CHROMIUM or SANITIZED:
        pytest.skip("Chromium is not installed" if not CHROMIUM else "the page is the same")
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


def report_of(model, *words, **how):
    run("report", model, *words, "-o", model.with_suffix(".html"), **how)
    return model.with_suffix(".html")


def data_of(report):
    return json.loads(re.search('type="application/json">(.*?)</script>', report.read_text())[1])


W, H = random_factors(400, 1000, 200, density=0.1)


@pytest.fixture(name="large", scope="module")
def report_of_200_topics(tmp_path_factory):
    model = write_model(tmp_path_factory.mktemp("large") / "m.h5", W, H, numbered("doc", 400),
                        [name + b"x" for name in numbered("term", 1000)], iterations=5000,
                        stop_reason="max_iter", relative_error=0.5, svd_bound=0.4,
                        svd_bound_converged=True)
    with h5py.File(model, "a") as file:
        file["history/iteration"] = np.arange(1, 5001)
        file["history/relative_error"] = file["history/loss"] = 0.5 + 0.4 / np.arange(1, 5001)
    return report_of(model, ranks=2)


TERMS = ["card", "car", "scar", "café", "new york", "york", "rare", "Straße"]


@pytest.fixture(name="small", scope="module")
def report_of_4_topics(tmp_path_factory):
    """Topic 4 has a term of its own, which 60 others outweigh."""
    h = np.zeros((4, 68))
    h[0, [0, 3]], h[1, [2, 4]], h[2, [0, 1, 5, 7]] = [9, 1], [8, 2], [6, 1, 2, 1]
    h[3, 6], h[3, 8:], h[:3, 8:] = 0.1, 1, 0.01
    model = write_model(tmp_path_factory.mktemp("small") / "m.h5", np.diag([4., 3, 2, 1]),
                        h / h.sum(1, keepdims=True), loss_function="kl",
                        column_names=[term.encode() for term in TERMS] + numbered("w", 60))
    with h5py.File(model, "a") as file:
        file["markers/genes"] = np.array([b"CD3E", b"LYZ"])
        file["markers/scores"] = [[0, 0, 0, 2.], [0, 3, 0, 1]]
    return report_of(model)


def test_cards_and_convergence_at_k_200(browser, large):
    page = browser.open(large)
    findings = " ".join(page.texts(".finding"))
    assert "Unchecked across seeds" in findings and "cap of 5,000" in findings
    assert "Relative error 0.5‖X − WH‖" in findings
    assert page.cards() == list(range(1, 201))
    assert page.texts("#topic-8 .terms bdi") == [f"term{j}x" for j in np.argsort(-H[7])[:10]]
    assert page.texts("#topic-8 .documents bdi") == [f"doc{i}" for i in np.argsort(-W[:, 7])[:3]]
    assert page.texts(".rule-label") == ["SVD bound"]
    assert page("box('.rule').top > box('.curve:not(.second)').bottom")
    page.focus("footer svg")
    page.press("End")
    assert page.texts(".readout")[0].startswith("Iteration 5000: 0.50008")

    deep = np.argsort(-H[7])[30]
    found = page.search(f"TERM{deep}x")
    assert 8 in found and all(np.diff(H[np.array(found) - 1, deep]) <= 0)
    assert page.texts("mark") == [f"term{deep}x"] * len(found)
    page.choose("ranking", "specific_terms")
    specific = run_json("topics", large.with_suffix(".h5"), "--by", "specificity")["topics"][7]
    assert page.texts("#topic-8 .bar:not(.deep) bdi") == [t["name"] for t in specific["terms"]]
    scores = np.array([term["specificity"] for term in specific["terms"]])
    assert page("""all("#topic-8 .bar:not(.deep)").map((bar) =>
        parseFloat(bar.style.getPropertyValue("--length")))""") == pytest.approx(
        100 * scores / scores[0], rel=1e-4)
    assert "specificity" in page.texts("#key")[0]


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_bar_leads_to_its_card_and_a_search_to_its_best_match(browser, large, size):
    page = browser.open(large, size)
    assert page("Math.min(...all('.glance a').map((bar) => bar.offsetHeight))") >= 24
    page.click(".glance a[href='#topic-150']")
    assert page("document.activeElement.id") == "topic-150"
    assert 0 <= page("box('#topic-150').top - Math.max(0, box('#toolbar').bottom)") < 20
    assert len(page.search("term1")) > 100
    assert page("box('#toolbar').bottom <= box('.topic').top && box('.topic').top < innerHeight")
    page("search.scrollIntoView(false)")  # to the foot of the window
    assert page.search("term2") and page("box('.topic').top < innerHeight - 100")
    page.choose("layout", "list")


@pytest.mark.parametrize("query, topics", [
    ("car", [3, 1, 2]),  # the word itself, then one that starts with it, then a fragment
    ('"car"', [3]), ("“car”", [3]), ("'car'", [3, 1, 2]), ("cafe", [1]), ("CAFE\u0301", [1]),
    ("strasse", [3]), ("york", [3, 2]), ('"new york"', [2]), ("car, york", [3, 2]),
    ("rare", [4]), ("lyz", [2, 4]), ("(", [])])
def test_search(browser, small, query, topics):
    page = browser.open(small)
    assert page.search(query) == topics
    assert page.texts("#count") == [f"{len(topics)} of 4 match"]
    assert all(page.texts(f"#topic-{topic} mark") for topic in topics)


def test_no_match_says_so_and_a_search_can_be_sorted(browser, small):
    page = browser.open(small)
    page.search("zebra")
    assert "No topic has “zebra”" in page.texts("#topics")[0]
    page.click("#topics button")
    assert page.cards() == [1, 2, 3, 4] and page("search.value") == ""
    assert page.search("car") == [3, 1, 2] and page("all('#choose-order')[0].value") == "match"
    page.focus("#choose-order")
    page.press("ArrowDown")
    assert page.cards() == [1, 2, 3] and page("all('#choose-order')[0].value") == "share"


def test_back_restores_the_menus_with_the_cards(browser, small, large):
    def state():
        return page.cards(), page.texts(".terms bdi"), page(
            "[search.value, all('#topics')[0].className, all('select').map((menu) => menu.value)]")

    page = browser.open(small)
    page.search("car")
    for name, value in ("ranking", "specific_terms"), ("order", "number"), ("layout", "list"):
        page.choose(name, value)
    chosen = state()
    assert chosen[2] == ["car", "list found", ["specific_terms", "number", "list"]]
    page.click(".glance a[href='#topic-4']")
    assert page.cards() == [1, 2, 3, 4] and page("search.value") == ""
    page.back()
    assert state() == chosen
    page.open(large).back()
    assert state() == chosen


def test_the_keyboard_reaches_the_bars_and_the_badges(browser, small):
    page = browser.open(small)
    page.press("Tab", "Tab", "Tab", "Tab", "Enter")
    assert page("document.activeElement.id") == "topic-4"
    assert "next to nothing" not in page("all('#topic-4')[0].innerText")
    page.press("Tab", "Enter")
    assert "next to nothing of the term rare" in page("all('#topic-4')[0].innerText")


def test_names_stay_text_and_whole_and_nothing_is_fetched(browser, tmp_path):
    model = write_hostile_model(tmp_path / "<b>&amp;.h5")
    report = report_of(model, "--top", 20, "--documents", 20)
    assert not re.search(r'(src|href)="|url\(|@import|fetch\(', report.read_text(encoding="utf-8"))
    page = browser.open(report, PHONE)
    assert [page("document.title"), *page.texts("h1")] == ["<b>&amp;.h5 · parnmf", "<b>&amp;.h5"]
    terms = page.texts("#topic-1 .terms bdi")
    assert terms == page.texts("#topic-1 .documents bdi") and len(terms) == len(HOSTILE_NAMES)
    assert terms[:8] == [*(name.decode() for name in HOSTILE_NAMES[:3]), r"\x1b[2Jclear",
                         r"two\x0alines\x09and a tab", r"caf\xe9", r"\u009bcsi", r"\u202eevil"]
    assert page("all('bdi').every((name) => name.scrollWidth <= name.clientWidth)")
    page.search("<script>")
    assert page.texts("mark") == terms[:1] and page("all('img, main script').length") == 0


def test_texts_have_their_topics_words_marked_and_groups_their_charts(browser, tmp_path):
    texts = ["The <b>River</b>, a riverbank: BOAT and Straße.", "Piano & song; a drum, a boat?"]
    records = [{"text": texts[i % 2] if i < 2 else ["river boat straße", "piano song drum"][i % 2],
                "year": 2000 + i // 4, "day": f"2020-03-{1 + i // 4:02}", "side": f"<i>{i % 2}"}
               for i in range(24)]
    corpus = tmp_path / "c.jsonl"
    corpus.write_text("".join(json.dumps(record) + "\n" for record in records))
    fit = run_json("fit", corpus, "-k", 2, "--min-df", 2, "-o", tmp_path / "m.h5")
    report = report_of(tmp_path / "m.h5", corpus, "--documents", 12, "--group-by", "year",
                       "--group-by", "side", "--group-by", "day")
    page = browser.open(report, PHONE)
    assert page("""Object.fromEntries(all(".text").map((text) => [text.textContent,
        [...text.querySelectorAll("mark")].map((mark) => mark.textContent)]))""")[texts[0]] == [
        "River", "BOAT", "Straße"]
    assert f"KL divergence {fit['loss'] / 73:.3g}" in page.texts(".finding strong")
    assert "KL divergence" in page.texts("footer figcaption")[0]
    assert page.texts(".prevalence h3") == [f"Topics by {f}" for f in ("year", "side", "day")]

    by_year, by_side, _ = data_of(report)["models"][0]["prevalence"]
    page.focus(".prevalence svg")
    page.press("ArrowRight", "ArrowRight")
    mean, low, high = (100 * by_year["groups"][1][key][0] for key in ("prevalence", "low", "high"))
    assert page.texts(".readout")[0] == f"2001: {mean:.1f}% ({low:.1f}–{high:.1f}%), 4 documents"
    assert "2020-03-02" in page.texts(".prevalence:last-child svg text")
    assert page.texts(".intervals li") == [f"{group['group']}{group['prevalence'][c]:.1%}"
                                           for c in range(2) for group in by_side["groups"]]
    page.click(".more summary")
    assert page.texts(".scrolled tbody th") == [str(year) for year in range(2000, 2006)]


def test_phrases_and_words_without_spaces_are_marked(browser, tmp_path):
    (tmp_path / "c.txt").write_text("我们的天气。In New York\n股票 stock market\n" * 9)
    run("fit", "c.txt", "-k", 2, "--ngrams", 2, "--stop-words", "english", "-o", "m.h5",
        cwd=tmp_path)
    page = browser.open(report_of(tmp_path / "m.h5", tmp_path / "c.txt", "--documents", 1))
    assert {"天气", "New York"} <= set(page.texts("mark"))


def test_a_page_of_cells_speaks_of_genes_and_programs(browser, tmp_path):
    model = write_model(tmp_path / "m.h5", *random_factors(30, 20, 3), numbered("AAC", 30),
                        numbered("CD", 20), recipe='{"format": "10x-h5"}')
    page = browser.open(report_of(model))
    assert page.texts("#subtitle") == ["3 programs · 30 cells · 20 genes · Frobenius loss"]
    assert not re.search("topic|document|term", page.texts("main")[0], re.IGNORECASE)
    assert not re.search("topic|document|term", run("topics", "m.h5", cwd=tmp_path).stdout)


def test_a_checkpoint_with_a_duplicate_and_a_dead_topic(browser, tmp_path):
    h = np.array([[5, 5, 0], [0, 0, 0], [.45, .5, .05]])
    model = write_model(tmp_path / "m.h5", np.eye(3), h, format="parnmf checkpoint")
    page = browser.open(report_of(model))
    assert page.texts(".finding strong") == ["2 near-duplicates", "Unchecked across seeds",
                                             "Unfinished", "Not shown to be unique"]
    assert page.texts("#topic-2 .terms") == ["This topic has no weight."]
    page.click("#topic-1 a")
    assert page("document.activeElement.id") == "topic-3"


def test_a_sweep_and_its_consensus(browser, tmp_path):
    write_counts(tmp_path / "x.mtx")
    ranks = run_json("sweep", "x.mtx", "-k", "2,4,7", "--restarts", 3, "-o", "s.h5",
                     cwd=tmp_path)["ranks"]
    page = browser.open(report_of(tmp_path / "s.h5", ranks=2), PHONE)
    assert page.texts("figure h3") == ["Held-out loss", "Stability", "Training error"]
    assert list(map(float, page.texts("[data-name='Held-out loss']"))) == pytest.approx(
        [rank["heldout_loss"] for rank in ranks], abs=1e-4)
    assert page("all('#sweep td').every((cell) => cell.getBoundingClientRect().right < 360)")
    for k in 2, 7, 4:
        page.focus(f"[data-k='{k}'] button")
        page.press("Enter")
        assert len(page.cards()) == k == int(page("all('#choose-k')[0].value"))
    assert [page.texts(f"#topic-{n} summary .badge")[0] for n in range(1, 5)] == [
        f"in {part['found']:.0%} of runs" for part in ranks[1]["parts"]]
    in_sweep = page.cards(), page.texts(".topic h3"), page.texts(".terms bdi")
    assert "'parnmf consensus'" in refusal("topics", tmp_path / "s.h5")

    run("consensus", "s.h5", "-k", 4, "-o", "c.h5", cwd=tmp_path)
    topics = run_json("topics", tmp_path / "c.h5", tmp_path / "x.mtx")["topics"]
    with h5py.File(tmp_path / "c.h5", "a") as file:
        for key, stored in file["stability"].items():
            assert [topic["stability"][key] for topic in topics] == list(stored)
        file["stability/found"][:] = 1
        file.attrs.update(verdict="unstable", weight_spread=0.25)
    page.open(report_of(tmp_path / "c.h5", tmp_path / "x.mtx"))
    assert (page.cards(), page.texts(".topic h3"), page.texts(".terms bdi")) == in_sweep
    assert re.search("A consensus of 3 runs. 4 of 4 topics recur .*, but .* 25% of the documents'",
                     page.texts(".finding")[1])
    page.choose("order", "coherence")
    assert page.cards() == [topic["topic"]
                            for topic in sorted(topics, key=lambda topic: -topic["coherence"])]


def test_an_output_is_replaced_only_by_force_and_an_input_never(tmp_path):
    model = write_model(tmp_path / "m.h5", *random_factors(9, 9, 2))
    report = report_of(model)
    assert "--force" in refusal("report", model, "-o", report)
    assert "never replaced" in refusal("report", model, "-o", model, "--force")
    before = report.read_bytes()
    refusal("report", tmp_path / "missing.h5", "-o", report, "--force")
    assert report.read_bytes() == before and sorted(os.listdir(tmp_path)) == ["m.h5", "m.html"]
