"""The folder's page, in headless Chromium."""

import os
import shutil

import numpy as np
import pytest

import jaxvrd
from jaxvrd.formats.results import Origin, read_summary, write_result
from jaxvrd.formats.wordnet import everyday_classes
from jaxvrd.report.page import Overview, encode_result, render_page
from tests.helpers import blank, clip, coco, needs

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("JAXVRD_CHROMIUM") or shutil.which("chromium")
    needs(chromium, "needs Chromium: apt install chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert page.evaluate("window.hacked") is None and not errors
        assert all(url.startswith(("data:", "file:")) for url in requests)


def test_search_filter_and_highlight(cli, page, tmp_path):
    for name, label in (("farm", "horse"), ("street", "bicycle"), ("<b>odd", HOSTILE)):
        boxes = coco(tmp_path / "boxes.json", [({"file_name": f"{name}.png"}, 2)], ("person", label))
        cli("detect", blank(tmp_path / f"{name}.png"), "--detections", boxes, "-o", tmp_path / "out")
    page.goto(shutil.move(tmp_path / "out/report.html", tmp_path / "alone.html").as_uri())

    def found(**fields):
        for name in ("words", "subject", "predicate", "object"):
            page.fill(f"[name={name}]", fields.get(name, ""))
        return sorted(own.split(" · ")[0] for own in page.locator(".card .caption.score").all_inner_texts())

    assert found() == ["<b>odd.png", "farm.png", "street.png"]
    assert found(words="someone riding an animal") == found(object="hor") == found(words="farm") == ["farm.png"]
    assert found(subject="person", predicate="ride", object="bike") == ["street.png"]
    assert found(words="horse ride person") == found(words="piano") == []
    assert found(predicate="ride", object="horse")
    page.locator("[name=score]").press("End")
    assert not page.locator(".card").count() and "1 more at a lower score" in page.inner_text("#count")

    page.locator("[name=score]").press("Home")
    page.click(".card")
    page.check("#everything")
    assert page.locator(".relation").count() > 10
    page.click("#close")
    found(words="odd")
    page.click(".card")
    page.locator(".relation", has_text=f"{HOSTILE} under person").click()
    assert [rect.get_attribute("x") for rect in page.locator("#stage rect").all()] == ["70", "130"]
    assert page.locator("#stage img").evaluate("image => image.naturalWidth") == 321
    assert page.locator(".edge.selected").text_content() == "under"


def test_a_relation_plays_its_stretch(cli, page, tmp_path):
    frames = [({"frame_id": frame}, 2 if 30 <= frame < 40 else 0) for frame in range(60)]
    video = clip(tmp_path / "<script>window.hacked=1.mp4", np.arange(60) / 10)
    cli("detect", video, "--detections", coco(tmp_path / "boxes.json", frames), "-o", tmp_path / "out")
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.inner_text("h2") == video.stem
    page.locator(".relation").first.click()
    player = page.locator("#stage video")
    player.evaluate(
        "video => new Promise(done => setInterval(() => video.paused && video.played.length && done(), 20))"
    )
    played = player.evaluate("video => [video.played.start(0), video.played.end(0)]")
    assert played == pytest.approx([3, 4], abs=0.4)
    player.evaluate("video => new Promise(done => { video.addEventListener('seeked', done); video.currentTime = 3.5 })")
    assert page.locator("#stage rect").count() == 2


def test_thousands_of_photographs_make_a_small_page_that_builds_what_is_on_screen(page, tmp_path):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 2000, (40, 2))
    objects = jaxvrd.Detections(np.hstack([corners, corners + 1500]), rng.choice(list(everyday_classes()), 40).tolist())
    write_result(tmp_path / "a.json", Origin("a.jpg", size=(4000, 4000)), jaxvrd.RelationDetector()(None, objects))
    summary, picture = read_summary(tmp_path / "a.json"), tmp_path / "a #1.jpg"
    jaxvrd.draw(rng.integers(256, size=(99, 99, 3), dtype=np.uint8), jaxvrd.RelationDetector()(None, objects)[:0]).save(
        picture
    )
    encoded = [encode_result(summary, f"{number}.jpg", tmp_path, picture, None) for number in range(2000)]
    classes = {(object_.label, None) for object_ in summary.objects}
    predicates = {relation.predicate for relation in summary.relations}
    content = render_page(tmp_path, Overview(classes, predicates, [], 0.01), encoded)
    assert len(summary.relations) == 200 and len(content) < 10**7
    (tmp_path / "report.html").write_bytes(content)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".card").count() < 40
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.locator(".card", has_text="1999.jpg").click()
    page.wait_for_selector("#stage rect")
    assert page.locator(".card").count() < 40

    measure = "texts => texts.map(own => own.getBBox()).map(({x, y, width, height}) => ({x, y, width, height}))"
    labels = page.locator("#graph text").evaluate_all(measure)
    boxes = np.array([(own["x"], own["y"], own["x"] + own["width"], own["y"] + own["height"]) for own in labels])
    overlapping = (boxes[:, None, :2] < boxes[:, 2:]).all(-1) & (boxes[:, None, 2:] > boxes[:, :2]).all(-1)
    assert len(boxes) > 12 and overlapping.sum() == len(boxes)
