"""The folder's page, in headless Chromium."""

import io
import random
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jaxvrd
from jaxvrd.formats.results import Origin, write_result
from jaxvrd.knowledge.words import class_words, exchanged_words, predicate_words
from jaxvrd.report.highlights import score_text
from jaxvrd.results.folder import ResultsFolder
from jaxvrd.results.overview import write_report
from tests.helpers import blank, clip, coco, load, save
from tests.results.pages import chase, chromium, moving_box, photograph, write_chase, write_page

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
FIELDS = ("words", "subject", "predicate", "object", "file")
FARM = photograph(
    ["person", "horse", "hat"], [(0, "ride", 1, 0.9), (0, "wear", 2, 0.6), (0, "on", 1, 0.5), (1, "under", 0, 0.004)]
)
STREET = photograph(["person", "bicycle", "hot dog"], [(0, "ride", 1, 0.8), (0, "eat", 2, 0.7)])
# Frames 0 to 19 take two seconds, and the next 40 take one.
UNEVEN = [*np.arange(20) / 10, *(2 + np.arange(40) / 40)]
# Puts each query into the form, and returns the counts that the page shows. It leaves the address alone, because a
# browser limits how often that may change.
RUN_QUERIES = """queries => queries.map((query) => {
  const form = document.getElementById("filters");
  for (const [name, value] of Object.entries(query)) form.elements[name].value = value;
  show({ ...state, ...Object.fromEntries(Object.keys(query).map((name) => [name, form.elements[name].value])) });
  const hits = gallery.hits.filter((hit) => hit.rows.length).map((hit) => [hit.file.shownName, hit.rows.length]);
  return [document.getElementById("count").textContent, Object.fromEntries(hits)];
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    page = browser.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert page.evaluate("window.hacked") is None
    assert not errors
    assert all(url.startswith(("data:", "file:", "http://127.0.0.1:")) for url in requests)
    page.close()


def visit(page, address):
    page.goto("about:blank")
    page.goto(address if isinstance(address, str) else address.as_uri())
    page.wait_for_selector("#filters:not([inert])", state="attached")


def found(page, **fields):
    """The names on the cards after a search."""
    for name in FIELDS:
        if page.input_value(f"[name={name}]") != fields.get(name, ""):
            page.fill(f"[name={name}]", fields.get(name, ""))
    return sorted(page.locator(".card .path").all_text_contents())


def is_in_sight(locator):
    """Whether the middle of each of the element's top and bottom edges is on screen, and under nothing else."""
    return locator.evaluate("""element => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint((left + right) / 2, y)));
    }""")


def wait_for(page, condition):
    """The page's policy forbids the eval that Playwright's own wait needs."""
    promise = f"new Promise((done) => setInterval(() => ({condition}) && done(true), 10))"
    assert page.evaluate(f"Promise.race([{promise}, new Promise((done) => setTimeout(done, 30000))])"), condition


def assert_agreement(page, folder, queries):
    """Returns how many of the queries find something. One with `words` has its three names typed as a sentence."""
    typed = []
    for names, score, as_sentence in queries:
        fields = dict(zip(FIELDS[1:4], ("", "", "") if as_sentence else names, strict=True))
        typed.append(fields | {"words": " ".join(names) if as_sentence else "", "score": str(score)})
    finding = 0
    for (names, score, _), (text, counts) in zip(queries, page.evaluate(RUN_QUERIES, typed), strict=True):
        expected = Counter(Path(row.source).name for row in jaxvrd.search(folder, *names, min_score=score))
        assert counts == expected, (names, score)
        assert text.startswith(f"{expected.total():,} relation"), (names, score)
        assert f" in {len(expected)} of " in text, (names, score)
        finding += bool(expected)
    return finding


def test_the_page_and_the_command_agree_on_a_thousand_queries(cli, page, real, tmp_path):
    boxes = load(real / "vcoco-photos/boxes.json")
    names = {category["id"]: category["name"] for category in boxes["categories"]}
    labels = {image["id"]: [] for image in boxes["images"]}
    for box in boxes["annotations"]:
        labels[box["image_id"]].append(names[box["category_id"]])
    usable = [image for image in boxes["images"] if len(labels[image["id"]]) <= 8 and "dog" not in labels[image["id"]]]
    images = sorted(usable, key=lambda image: "hot dog" not in labels[image["id"]])[:24]
    ids = {image["id"] for image in images}
    boxes |= {"images": images, "annotations": [box for box in boxes["annotations"] if box["image_id"] in ids]}
    photos = [real / "vcoco-photos/sg_train_images" / image["file_name"] for image in images]
    cli("detect", *photos, "--detections", save(tmp_path / "boxes.json", boxes), "-o", tmp_path / "out")
    rows = jaxvrd.search(tmp_path / "out", min_score=0)
    assert "hot dog" in {row.object for row in rows}
    rng = random.Random(0)

    def name(label, words):
        """Empty, the label, another word for it, an odd spelling, a part of it, or a name that may be absent."""
        odd = f" {label.upper().replace(' ', '_')}  "
        parts = label[: rng.randint(1, len(label))], label.split()[-1]
        choices = "", label, rng.choice(sorted(words)), odd, rng.choice(parts), rng.choice([*names.values(), "dog"])
        return rng.choices(choices, [4, 5, 5, 2, 2, 1])[0]

    def query():
        row = rows[int(len(rows) * rng.random() ** 3)]
        subject, object_ = (name(label, class_words(label)) for label in (row.subject, row.object))
        triplet = subject, name(row.predicate, predicate_words(row.predicate)), object_
        if (passives := sorted(exchanged_words(row.predicate))) and rng.random() < 0.2:
            triplet = object_, rng.choice(passives), subject
        score = rng.choice([0, 0.3, round(row.score, 2), round(row.score, 3), row.score, round(row.score + 1e-4, 4)])
        is_complete = all(triplet) and jaxvrd.search(tmp_path / "out", *triplet, min_score=0)
        return triplet, score, bool(is_complete)

    visit(page, tmp_path / "out/report.html")
    queries = [query() for _ in range(1000)]
    assert sum(as_sentence for *_, as_sentence in queries) > 100
    assert 400 < assert_agreement(page, tmp_path / "out", queries) < 900


def test_the_page_and_the_command_accept_the_same_names_for_an_absent_object(page, tmp_path):
    looked_for = {"classes": ["person", "bicycle", "car", "kitchen knife"], "predicates": ["hold"]}
    relations = photograph(["person", "car"], [(0, "near", 1, 0.9)], [[60, 40, 99, 169], [200, 40, 299, 99]])
    origin = Origin("a.jpg", "a.jpg", size=(320, 240), looked_for=looked_for)
    write_result(tmp_path / "a.relations.json", origin, relations)
    folder = ResultsFolder(tmp_path)
    with folder.adding():
        visit(page, write_report(folder))
    page.click("#close")  # the only file opens by itself
    page.check("[name=absent]")
    page.fill("[name=predicate]", "hold")
    for name in ("bicycles", "bike", "Bikes", "automobile", "kitchen knives"):
        page.fill("[name=object]", name)
        assert page.inner_text("#count").startswith("1 subject in"), name
        assert len(jaxvrd.search(tmp_path, predicate="hold", object=name, absent=True)) == 1
    page.fill("[name=object]", "vehicle")
    assert "No run here looked for" in page.inner_text("#advice")


def test_scores_and_odd_names_are_compared_as_the_command_compares_them(page, tmp_path):
    scores = [0.29994, 0.29996, 0.2996, 0.57, 0.07, 1.5, 0]
    labels = ["Straße", "ΟΔΟΣ", "hot dog", "ｃｕｐ", "İris", "hard_hat", "class 1", "constructor"]  # noqa: RUF001
    results = {
        f"{number}.jpg": photograph(labels, [(number, "next to", number + 1, score)])
        for number, score in enumerate(scores)
    }
    visit(page, write_page(tmp_path, results))
    names = [
        *labels,
        "STRASSE",
        "οδος",
        "dog",
        "cup",
        "iris",
        "Hard\u00a0Hat",
        "class",
        " ",
        "_",
        "hard-hats",
        "\u201ccup\u201d",
    ]
    queries = [((name, "", ""), 0, False) for name in names]
    queries += [(("", "near", ""), score, False) for score in (0, 0.07, 0.2999, 0.3, 0.57, 0.5701, 1.5, 2)]
    assert assert_agreement(page, tmp_path, queries) == 22


def test_detect_writes_one_file_whose_search_and_boxes_work(cli, page, tmp_path):
    for name, label in (("farm", "horse"), ("<b>odd", HOSTILE)):
        boxes = coco(tmp_path / "boxes.json", [({"file_name": f"{name}.png"}, 2)], ("person", label))
        printed = cli("detect", blank(tmp_path / f"{name}.png"), "--detections", boxes, "-o", tmp_path / "out").out
        assert f"{label} #1" in printed
    visit(page, shutil.move(tmp_path / "out/report.html", tmp_path / "alone.html"))
    assert found(page, words="someone riding an animal") == ["farm.png"]
    assert page.inner_text(".card .phrase") == "person #0 ride horse #1"
    assert jaxvrd.search(tmp_path / "out", "person", "ride", "horse")[0][1:6] == (0, "person", "ride", 1, "horse")

    assert found(page, words="odd") == ["<b>odd.png"]
    page.click(".card")
    page.check("#everything")
    page.locator(".relation", has_text=f"{HOSTILE} #1 under person #0").click()
    assert [rect.get_attribute("x") for rect in page.locator("#stage rect").all()] == ["70", "130"]
    assert page.locator("#stage img").evaluate("image => image.naturalWidth") == 321
    assert page.locator(".edge[aria-current=true]").text_content().startswith("under 0.")


def test_files_are_found_by_name_by_folder_and_by_their_cards_words(page, tmp_path):
    first, second = "2023/trip/IMG_0001.jpg", "2024/horse/IMG_0001.jpg"
    results = {f"../in/{first}": FARM, f"../in/{second}": STREET, "../in/dog.mp4": chase(UNEVEN, [("chase", 1, 0, 9)])}
    visit(page, write_page(tmp_path, results, write_chase(tmp_path / "dog.mp4", UNEVEN)))
    assert found(page, words="dog.mp4") == ["dog.mp4"]
    assert found(page, words="img_0001.JPG") == [first, second]
    assert found(page, words="trip") == [first]
    assert found(page, predicate="ride", file="2024") == [second]
    found(page)
    cards = [
        (card.get_attribute("title"), card.locator(".phrase").inner_text()) for card in page.locator(".card").all()
    ]
    assert len(cards) == 3
    for name, phrase in cards:
        assert found(page, words=phrase) == [name]
    assert found(page, words="person 0 ride bike 1") == [second]
    assert found(page, words="person #1 ride") == []

    assert found(page, words="horse") == [first]
    page.click("text=Show the 1 file with “horse” in the name")
    assert page.locator(".card .path").all_text_contents() == [second]


def test_a_search_that_finds_nothing_says_why_and_offers_a_way_on(page, tmp_path):
    visit(page, write_page(tmp_path, {"a.jpg": FARM, "b.jpg": STREET}, failures=[HOSTILE]))
    assert page.text_content("#failures p") == HOSTILE
    for fields, advice in (
        ({"words": "piano"}, "No relation or file here is called “piano”."),
        ({"words": "dog"}, "No relation or file here is called “dog”.hot dog"),
        ({"object": "hor"}, "No object here is called “hor”.horse"),
        ({"words": "horse ride person"}, "Nothing matches this search, at any score."),
        ({"words": "person ride bic"}, "No relation or file here is called “person ride bic”.person ride bicycle"),
    ):
        assert found(page, **fields) == []
        assert page.text_content("#advice") == advice
    page.click(".offer")
    assert page.locator(".card .path").all_text_contents() == ["b.jpg"]

    assert found(page, predicate="under") == []
    page.click("text=Show the 1 relation at a lower score")
    assert page.inner_text(".card .details") == "0.004"
    scores = [0, 0.00004, 0.0001, 0.0009, 0.001, 0.0045, 0.0094, 0.0095, 0.125, 0.285, 0.995, 12]
    shown = page.evaluate("units => units.map(scoreText)", [round(10_000 * score) for score in scores])
    assert shown == [score_text(score) for score in scores]


def test_the_address_holds_the_search_the_file_and_the_relation(page, tmp_path):
    def seen():
        return page.evaluate("""[
          ...["words", "subject", "score"].map((name) => document.querySelector(`[name=${name}]`).value),
          document.querySelectorAll(".card").length,
          document.querySelector("dialog[open] h2")?.textContent,
          document.querySelector("dialog[open] .relation[aria-current=true] .phrase")?.textContent,
        ]""")

    name = "a&b #1 100% é+.jpg"
    visit(page, write_page(tmp_path, {name: FARM, "b.jpg": STREET, "c.jpg": FARM}))
    page.locator("[name=words]").press_sequentially("horse")
    page.locator("[name=slider]").press("ArrowRight")
    page.locator(".card").first.click()
    page.check("#everything")
    page.locator(".relation", has_text="under").click()
    chosen = ["horse", "", "0.31", 2, name, "horse #1 under person #0"]
    address = page.url
    page.reload()
    page.wait_for_selector("dialog[open]")
    assert seen() == chosen

    page.click("#next")
    page.keyboard.press("Escape")
    wait_for(page, "!location.hash.includes('open')")
    for expected in (
        ["horse", "", "0.31", 2, "c.jpg", "person #0 ride horse #1"],
        chosen,
        ["horse", "", "0.31", 2, name, "person #0 ride horse #1"],
        ["horse", "", "0.31", 2, None, None],
        ["horse", "", "0.3", 2, None, None],
        ["", "", "0.3", 3, None, None],
    ):
        page.go_back()
        assert seen() == expected
    visit(page, address)
    assert seen() == chosen
    visit(page, f"{address.partition('#')[0]}#open=gone.jpg&score=high")
    assert seen() == ["", "", "0.3", 3, None, None]
    assert page.inner_text("#unknown-file") == "This report has no file “gone.jpg”."


def test_boxes_stay_on_their_object_when_the_frame_rate_varies(page, tmp_path):
    relations = chase(UNEVEN, [("watch", 0.9, 0, 5), ("chase", 0.8, 17, 50)])
    visit(page, write_page(tmp_path, {"dog.mp4": relations}, write_chase(tmp_path / "dog.mp4", UNEVEN)))
    page.locator(".relation", has_text="chase").click()
    wait_for(page, "(video = document.querySelector('#stage video')).paused && video.played.length && !video.seeking")
    assert page.evaluate("video.played.start(0)") == pytest.approx(UNEVEN[17], abs=0.01)
    assert page.evaluate("video.currentTime") == pytest.approx(UNEVEN[49], abs=0.01)

    for frame in (17, 19, 21, 38, 49, 50):
        page.evaluate(f"video.currentTime = {UNEVEN[frame] + 0.01}")
        page.evaluate("new Promise((done) => video.seeking ? video.addEventListener('seeked', done) : done())")
        drawn = [float(rect.get_attribute("x")) for rect in page.locator("#stage rect").all()]
        assert drawn == ([moving_box(frame)[0], 260] if frame < 50 else [])
        white = page.evaluate("""() => {
          const context = new OffscreenCanvas(320, 240).getContext("2d");
          context.drawImage(video, 0, 0);
          return context.getImageData(0, 70, 320, 1).data.findIndex((value, at) => at % 4 === 0 && value > 128) / 4;
        }""")
        assert white == moving_box(frame)[0]


def test_the_page_plays_a_video_with_nothing_drawn_on_it(cli, page, tmp_path):
    frames = [({"frame_id": frame}, 2) for frame in range(20)]
    video = clip(tmp_path / "<script>window.hacked=1.mp4", np.arange(20) / 10)
    cli("detect", video, "--detections", coco(tmp_path / "boxes.json", frames), "-o", tmp_path / "out")
    visit(page, tmp_path / "out/report.html")
    assert page.inner_text("h2") == video.name
    page.wait_for_selector("#stage rect")
    wait_for(page, "(video = document.querySelector('#stage video')).readyState > 1 && !video.seeking")
    page.evaluate("video.controls = false; document.querySelector('#stage svg').remove()")
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#stage video").screenshot())).convert("RGB"))
    assert np.ptp(pixels, axis=2).max() < 20
    assert (np.abs(pixels - 128.0) < 9).mean() > 0.5


@pytest.mark.slow
def test_videos_still_play_after_many_searches(page, tmp_path):
    video = write_chase(tmp_path / "dog.mp4", UNEVEN[:4])
    results = {f"{number}.mp4": chase(UNEVEN[:4], [("chase", (number + 1) / 61, 1, 4)]) for number in range(60)}
    visit(page, f"{write_page(tmp_path, results, video, scripts=1).as_uri()}#predicate=chase")
    page.evaluate("""async () => {
      window.players = new Set();
      const slider = document.querySelector("[name=slider]");
      for (let move = 0; move < 50; move++) {
        slider.value = move % 5 ? 0.1 * (move % 5) : 1;
        slider.dispatchEvent(new Event("input"));
        document.querySelectorAll("video").forEach((video) => players.add(video));
        await new Promise((done) => setTimeout(done, 5));
      }
    }""")
    assert page.evaluate("players.size") > 80
    assert not page.evaluate("[...players].some((video) => !video.isConnected && (video.src || video.readyState))")
    page.locator(".card").first.click()
    page.click(".relation")
    wait_for(page, "document.querySelector('#stage video').played.length")
    assert not page.locator(".missing").count()


def test_missing_media_and_a_server_that_cannot_seek_are_named(page, server):
    video = write_chase(server.folder / "dog.mp4", UNEVEN)
    results = {"a.jpg": FARM, "dog.mp4": chase(UNEVEN, [("chase", 0.8, 30, 50)])}
    report = write_page(server.folder, results, video, scripts=2)
    visit(page, f"{server.url}report.html#words=chase")
    page.wait_for_selector(".card :text('This server cannot seek')")
    assert not page.locator(".card rect").count()

    video.unlink()
    (server.folder / "report_files/a #1.jpg").unlink()
    visit(page, report)
    page.wait_for_selector(".card :text('The picture is missing')")
    page.wait_for_selector(".card :text('The video is missing')")
    (server.folder / "report_files/1.js").unlink()
    visit(page, report)
    assert page.inner_text("#lost-results").startswith("Some results are missing.")
    assert found(page) == ["a.jpg"]


def crowd():
    """Ten pairs, with five relations each."""
    predicates = ("ride", "push", "pull", "lift", "carry")
    rows = [(pair, name, 10 + pair, 0.9 - 0.05 * pair) for pair in range(10) for name in predicates]
    return photograph(["person"] * 10 + ["bicycle"] * 10, rows)


@pytest.mark.parametrize("size", [(375, 667), (667, 375), (1280, 720)])
def test_the_picture_stays_in_sight_and_an_edge_brings_its_row_into_sight(page, tmp_path, size):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    visit(page, write_page(tmp_path, {"a.jpg": crowd(), "b.jpg": crowd()}))
    page.locator(".card").first.click()
    row = page.locator(".relation", has_text="person #9 ride")
    assert not is_in_sight(row)
    page.locator(".relation").last.focus()
    for _ in range(10):
        page.keyboard.press("Tab")
    page.evaluate("document.getElementById('relations').scrollTo(0, 0)")
    page.keyboard.press("Enter")
    assert page.locator(":focus").get_attribute("aria-label") == "person #9 ride bicycle #19"
    assert row.get_attribute("aria-current") == "true"
    assert is_in_sight(row)
    assert is_in_sight(page.locator("#stage"))

    page.locator(".edge text").nth(8).click()
    assert page.inner_text("#chosen .phrase") == "person #8 ride bicycle #18"
    page.click("#next")
    assert is_in_sight(page.locator("#stage"))
    assert is_in_sight(page.locator(".relation").first)


@pytest.mark.slow
def test_thousands_of_files_load_from_scripts_and_only_those_on_screen_are_built(page, tmp_path):
    names = [f"{number}.jpg" for number in range(2000)]
    visit(page, write_page(tmp_path, dict.fromkeys(names, crowd()), scripts=8))
    assert page.inner_text("#count") == "100,000 relations in 2,000 of 2,000 files"
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.locator(".card", has_text="1999.jpg").click()
    page.wait_for_selector("#stage rect")
    assert page.locator(".card").count() < 40

    measure = "texts => texts.map((text) => text.getBBox()).map((box) => [box.x, box.y, box.width, box.height])"
    labels = np.array(page.locator("#graph text").evaluate_all(measure))
    begins, ends = labels[:, :2], labels[:, :2] + labels[:, 2:]
    overlapping = (begins[:, None] < ends).all(-1) & (ends[:, None] > begins).all(-1)
    assert overlapping.sum() == len(labels) == 30

    page.keyboard.press("Escape")
    page.evaluate("window.visited = []; addEventListener('focusin', (event) => visited.push(event.target.title))")
    for key in ["Shift+Tab"] * 30 + ["Tab"] * 30:
        page.keyboard.press(key)
    assert page.evaluate("visited.slice(-60)") == names[1998:1968:-1] + names[1970:]
    assert is_in_sight(page.locator(":focus"))
