"""Results and pages that are made without a model, and a browser to open them in."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from PIL import Image

from jaxvrd import Detections, ImageRelations, Track, VideoRelation, VideoRelations
from jaxvrd.core.records import Vocabulary
from jaxvrd.formats.results import Origin, read_summary, write_result
from jaxvrd.formats.videos import writing_video
from jaxvrd.report.page import Overview, encode_result, render_page, results_script
from tests.helpers import needs

SIZE = 320, 240
NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def photograph(labels, rows, boxes=None):
    """`rows` are (subject, predicate, object, score). The objects stand side by side unless `boxes` are given."""
    if boxes is None:
        boxes = [[10 + 20 * number, 40, 25 + 20 * number, 200] for number in range(len(labels))]
    objects = Detections(boxes, labels)
    vocabulary = Vocabulary(tuple(dict.fromkeys(labels)), tuple(dict.fromkeys(row[1] for row in rows)))
    classes = [vocabulary.objects.index(label) for label in labels]
    triplets = [(classes[row[0]], vocabulary.predicates.index(row[1]), classes[row[2]]) for row in rows]
    ids = np.array([(row[0], row[2]) for row in rows])
    scores = np.array([row[3] for row in rows])
    return ImageRelations(vocabulary, np.array(triplets), scores, objects.boxes[ids], ids, objects)


def moving_box(frame):
    return [4 * frame, 40, 4 * frame + 39, 99]


def chase(times, rows):
    """Dog 7 moves 4 pixels a frame, and ball 12 lies still. `rows` are (predicate, score, begin, end)."""
    frames = np.arange(len(times))
    dog = Track(7, "dog", 0.9, frames, np.array([moving_box(frame) for frame in frames]))
    ball = Track(12, "ball", 0.9, frames, np.tile([260, 180, 299, 219], (len(frames), 1)))
    clock = [*times, times[-1] + 0.1]
    relations = [
        VideoRelation(
            "dog", predicate, "ball", score, begin, end, dog.boxes[begin:end], ball.boxes[begin:end], None, 7, 12
        )
        for predicate, score, begin, end in rows
    ]
    return replace(VideoRelations.from_rows(relations, {7: dog, 12: ball}), clock=np.array(clock))


def write_chase(path, times):
    """The dog is a white box on black."""
    with writing_video(path, 10) as write:
        for frame, second in enumerate(times):
            image = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
            left, top, right, bottom = moving_box(frame)
            image[top : bottom + 1, left : right + 1] = 255
            write(image, second)
    return path


def write_page(folder, results, video=None, scripts=0, failures=()):
    """The page of some relations by name. Videos play `video`. With `scripts`, the results lie in that many files."""
    picture = folder / "report_files/a #1.jpg"
    picture.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", SIZE, "grey").save(picture)
    summaries, encoded = {}, []
    for name, relations in results.items():
        if relations not in summaries:
            path = folder / f"{len(summaries)}.relations.json"
            write_result(path, Origin(name, source=name, size=SIZE), relations)
            summaries[relations] = read_summary(path)
        played = video if isinstance(relations, VideoRelations) else None
        encoded.append(encode_result(summaries[relations], name, folder, picture, played))
    rows = [row for summary in summaries.values() for row in summary.relations]
    classes = {(end.label, None) for row in rows for end in (row.subject, row.object)}
    overview = Overview(classes, {row.predicate for row in rows}, {}, failures, 0.3)
    files = [folder / f"report_files/{number}.js" for number in range(scripts)]
    for number, file in enumerate(files):
        file.write_bytes(results_script(encoded[number::scripts]))
    (folder / "report.html").write_bytes(render_page(folder, overview, [] if scripts else encoded, files))
    return folder / "report.html"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("JAXVRD_CHROMIUM") or shutil.which("chromium")
    needs(program, "needs Chromium: apt install chromium")
    with sync_playwright() as playwright:
        # A phone's limit, which is far below a desktop's.
        yield playwright.chromium.launch(executable_path=program, args=[*NO_NETWORK, "--max-web-media-player-count=40"])
