"""Each reader of users' files: what is written reads back the same, and damage gives an InputError or nothing."""

import contextlib
import json
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxvrd import (
    Detections,
    InputError,
    Track,
    read_image_predictions,
    read_segments,
    read_video_predictions,
    write_predictions,
    write_segments,
)
from jaxvrd.core.geometry import to_xywh
from jaxvrd.core.records import ImageAnnotation, Labeller, VideoAnnotation, Vocabulary
from jaxvrd.formats import coco, interactions, label_studio, mot, vidvrd, vrd
from jaxvrd.formats.features import FeatureArrays, read_word_vectors
from jaxvrd.formats.files import read_json, read_names, write_json, write_text, writing
from jaxvrd.formats.visual_genome import read_relationships
from jaxvrd.formats.wordnet import read_senses
from tests.helpers import observations, random_video

NAMES = Vocabulary(("person", "café table", "馬", "nut; bolt"), ("ride", "next to"))
SEEDS = st.integers(0, 2**32)
FORMS = {}


class Form(NamedTuple):
    write: object  # (rng, path) -> what the file holds, as plain values
    read: object  # (path) -> the same
    name: str


def form(name, read):
    def register(write):
        FORMS[write.__name__] = Form(write, read, name)

    return register


def boxes(rng, count):
    """In quarters of a pixel, which every format holds exactly."""
    corners = rng.integers(8, 2000, (count, 2)) / 4
    return np.hstack([corners, corners + rng.integers(0, 2000, (count, 2)) / 4])


def scores(rng, count):
    return rng.integers(1, 17, count) / 16


def labels(rng, count):
    return [NAMES.objects[row] for row in rng.integers(4, size=count)]


def scene(rng, least=0):
    count = rng.integers(least, 4)
    return Detections(boxes(rng, count), labels(rng, count), scores(rng, count))


def image(rng, name):
    """A person, and things that they relate to."""
    count = rng.integers(1, 4)
    rows = np.column_stack([np.zeros(count, int), rng.integers(2, size=count), np.arange(count) + 1])
    return ImageAnnotation(name, boxes(rng, count + 1), np.append(0, rng.integers(1, 4, count)), rows)


def images(rng):
    return [image(rng, f"{number}.jpg") for number in range(rng.integers(1, 3))]


def tracks(rng):
    """All have frames 0 and 5."""
    frames = [np.unique([0, 5, *rng.integers(6, size=2)]) for _ in range(rng.integers(2, 4))]
    kinds = zip(frames, labels(rng, len(frames)), scores(rng, len(frames)), strict=True)
    return tuple(
        Track(3 * n, label, score, seen, boxes(rng, len(seen))) for n, (seen, label, score) in enumerate(kinds)
    )


def video(rng):
    durations = np.column_stack([rng.integers(0, 3, 2), rng.integers(3, 7, 2)])
    return VideoAnnotation("yard", 6, tracks(rng), NAMES.predicates, np.array([[0, 1], [1, 0]]), durations, (640, 480))


def plain_scenes(scenes):
    return {key: (found.boxes.tolist(), found.labels, found.scores.tolist()) for key, found in scenes.items()}


def plain_images(vocabulary, annotations):
    return [[(*row[:3], *np.round(row[4:6], 4).tolist()) for row in each.relations(vocabulary)] for each in annotations]


def plain_video(annotation):
    relations = annotation.predicates, annotation.pairs.tolist(), annotation.durations.tolist()
    return (
        annotation.name,
        annotation.frames,
        annotation.size,
        relations,
        [track.to_dict() | {"score": 1} for track in annotation.tracks],
    )


def plain_relations(results):
    return {name: relations.to_dict()["relations"] for name, relations in results.items()}


def plain_segments(videos):
    return {
        name: {key: np.asarray(field).tolist() for key, field in vars(observed.segments).items()}
        for name, observed in videos.items()
    }


@form("boxes.json", lambda path: plain_scenes(coco.read_image_detections(path)))
def coco_detections(rng, path):
    scenes = {f"é {number}.jpg": scene(rng) for number in range(rng.integers(1, 4))}
    coco.write_detections(path, scenes)
    return plain_scenes(scenes)


@form("frames.json", lambda path: plain_scenes(coco.read_frame_detections(path)))
def coco_results_of_frames(rng, path):
    found = {5 * number: boxes(rng, 1) for number in range(rng.integers(1, 4))}
    write_json(path, [{"image_id": n, "category_id": 19, "bbox": to_xywh(box[0])} for n, box in found.items()])
    return plain_scenes({frame: Detections(box, ["horse"]) for frame, box in found.items()})


def read_coco_relations(path):
    objects, predicates = Labeller(), Labeller()
    found = coco.read_relations(path, objects, predicates)
    return plain_images(Vocabulary(objects.names, predicates.names), found)


@form("relations.json", read_coco_relations)
def coco_relations(rng, path):
    annotation = image(rng, "a.jpg")
    coco.write_detections(path, {annotation.name: annotation.detections(NAMES)})
    rows = [{"subject_id": s + 1, "predicate": NAMES.predicates[p], "object_id": o + 1} for s, p, o in annotation.rows]
    write_json(path, json.loads(path.read_bytes()) | {"relations": rows})
    return plain_images(NAMES, [annotation])


def read_mot_rows(path):
    frames = mot.read_mot(path, NAMES.objects, with_ids=True).detections
    return sorted((frame, row.id, row.label, row.score, *row.box) for frame, found in frames.items() for row in found)


def mot_rows(all_tracks):
    return sorted(
        (frame, track.id + 1, track.label, track.score, *box)
        for track in all_tracks
        for frame, box in zip(track.frames, track.boxes, strict=True)
    )


@form("tracks.txt", read_mot_rows)
def mot_text(rng, path):
    all_tracks = tracks(rng)
    numbers = {name: number for number, name in enumerate(NAMES.objects, 1)}
    mot.write_mot(path, all_tracks, mot.MotFile({}, rng.integers(2), numbers))
    return mot_rows(all_tracks)


@form("tracks.csv", read_mot_rows)
def table_with_a_header(rng, path):
    rows, order = mot_rows(tracks(rng)), rng.permutation(8)
    header = "frame", "track_id", "label", "conf", "x1", "y1", "x2", "y2"
    table = [header, *((*row[:6], row[6] + 1, row[7] + 1) for row in rows)]
    write_text(path, "".join(",".join(str(row[column]) for column in order) + "\n" for row in table))
    return rows


@form(
    "tracks.json.gz", lambda path: [track.to_dict() for found in vidvrd.read_tracks(path).values() for track in found]
)
def tracks_json(rng, path):
    all_tracks = tracks(rng)
    vidvrd.write_tracks(path, {"yard": all_tracks, "empty": ()})
    return [track.to_dict() for track in all_tracks]


@form("yard.json", lambda path: plain_video(vidvrd.read_annotation(path)))
def video_annotation(rng, path):
    annotation = video(rng)
    vidvrd.write_annotation(path, annotation)
    return plain_video(annotation)


@form("annotations_test.json", lambda path: plain_images(NAMES, vrd.read_annotations(path, NAMES)))
def vrd_annotations(rng, path):
    annotations = images(rng)
    vrd.write_dataset(path.parent, NAMES, {"test": annotations})
    return plain_images(NAMES, annotations)


@form("objects.json", lambda path: vrd.read_vocabulary(path.parent))
def vrd_names(rng, path):
    names = Vocabulary(tuple(labels(rng, 3)), NAMES.predicates)
    vrd.write_dataset(path.parent, names, {})
    return names


def read_genome(path):
    genome = read_relationships(path)
    return plain_images(Vocabulary(genome.objects.names, genome.predicates.names), genome.images)


@form("relationships.json", read_genome)
def visual_genome(rng, path):
    def item(name, box):
        return {"name": name, "synsets": ["dog.n.01"], **dict(zip("xywh", to_xywh(box), strict=True))}

    def record(row):
        ends = {"subject": item(row.subject, row.subject_box), "object": item(row.object, row.object_box)}
        return ends | {"predicate": row.predicate}

    annotations = images(rng)
    entries = [{"image_id": 7, "relationships": list(map(record, each.relations(NAMES)))} for each in annotations]
    write_json(path, entries)
    return plain_images(NAMES, annotations)


def interaction(annotation, verbs, classes, offsets):
    people, things = (annotation.boxes[annotation.rows[:, end]] + offsets for end in (0, 2))
    return {
        "boxes_h": people,
        "boxes_o": things,
        verbs: annotation.rows[:, 1],
        classes: annotation.classes[annotation.rows[:, 2]],
    }


@form("vcoco.json", lambda path: plain_images(*interactions.read_vcoco(path)))
def vcoco(rng, path):
    annotations = images(rng)
    records = [interaction(each, "actions", "objects", [0, 0, 1, 1]) | {"file_name": each.name} for each in annotations]
    write_json(path, {"classes": ["ride instr", "next to obj"], "objects": NAMES.objects, "annotations": records})
    return plain_images(NAMES, annotations)


@form("hico.json", lambda path: plain_images(*interactions.read_hico(path)))
def hico(rng, path):
    annotations = images(rng)
    records = [interaction(each, "verb", "object", 1) for each in annotations]
    names = {"verbs": ["ride", "next_to"], "objects": NAMES.objects, "filenames": [each.name for each in annotations]}
    write_json(path, names | {"annotation": records})
    return plain_images(NAMES, annotations)


@form("export.json", lambda path: plain_images(*label_studio.read_export(path)[:2]))
def label_studio_export(rng, path):
    annotation = image(rng, "a.jpg")
    size = {"original_width": 2000, "original_height": 2000}
    results = [
        {"id": f"box{row}", "type": "rectanglelabels", **size}
        | {"value": dict(zip(("x", "y", "width", "height"), to_xywh(box) / 20, strict=True))}
        for row, box in enumerate(annotation.boxes)
    ]
    for result, label in zip(results, annotation.classes, strict=True):
        result["value"]["rectanglelabels"] = [NAMES.objects[label]]
    for subject, predicate, object_ in annotation.rows:
        ends = {"from_id": f"box{subject}", "to_id": f"box{object_}"}
        results.append(ends | {"type": "relation", "direction": "right", "labels": [NAMES.predicates[predicate]]})
    data = {"image": "/data/local-files/?d=a.jpg", "offered": [["box1", "ride", "box0"]]}
    write_json(path, [{"id": 1, "data": data, "annotations": [{"result": results}]}])
    by_predicate = np.argsort([NAMES.predicates[row] for row in annotation.rows[:, 1]], kind="stable")
    return [[plain_images(NAMES, [annotation])[0][row] for row in by_predicate]]


@form("guesses.json", lambda path: plain_relations(read_image_predictions(path)))
def image_predictions(rng, path):
    results = {annotation.name: annotation.relations(NAMES) for annotation in images(rng)}
    write_predictions(path, results)
    return plain_relations(results)


@form("guesses.json", lambda path: plain_relations(read_video_predictions(path)))
def video_predictions(rng, path):
    results = {"yard": video(rng).relations(NAMES)}
    write_predictions(path, results)
    return plain_relations(results)


@form("long.json", lambda path: plain_relations(read_video_predictions(path)))
def predictions_that_refer_to_tracks(rng, path):
    annotation = video(rng)
    relations = annotation.relations(NAMES)
    vars(relations).update(ids=3 * annotation.pairs, objects={track.id: track for track in annotation.tracks})
    write_predictions(path, {"yard": relations})
    assert b"sub_traj" not in path.read_bytes()
    return plain_relations({"yard": relations})


@form("segments.npz", lambda path: plain_segments(read_segments(path)))
def segment_arrays(rng, path):
    videos = {"yard": observations(random_video(rng.integers(1000), length=2))}
    write_segments(path, videos)
    return plain_segments(videos)


def read_segment_rows(path):
    rows = []
    for observed in read_segments(path).values():
        for segment, row in np.argwhere(observed.segments.mask):
            tracklets = observed.segments.tracklets[segment, row]
            begin, end = observed.segments.spans[segment, tracklets[0]]
            names = Vocabulary(observed.objects, observed.predicates).names(observed.segments.triplets[segment, row])
            rows.append((*names, begin, end, observed.segments.boxes[segment, tracklets, begin:end].tolist()))
    return rows


@form("segments.json", read_segment_rows)
def segment_predictions(rng, path):
    relations = video(rng).relations(NAMES)
    write_predictions(path, {"yard": relations})
    return [(*row[:3], row.begin, row.end, np.float32(row[6:8]).tolist()) for row in relations]


@form("features.npz", lambda path: FeatureArrays(path).of_boxes("a.jpg", np.array([[0, 0, 9, 9]])).tolist())
def features(rng, path):
    rows = scores(rng, (1, 3))
    np.savez_compressed(path, **{"a.jpg/boxes": [[0, 0, 9, 9]], "a.jpg/features": rows})
    return rows.tolist()


@form("words.txt", lambda path: [vector.tolist() for vector in read_word_vectors(path, NAMES.objects).values()])
def word_vectors(rng, path):
    vectors = (scores(rng, (4, 3)) - 0.5).tolist()
    words = (name.replace(" ", "_") for name in NAMES.objects)
    lines = [" ".join(map(str, [word, *vector])) for word, vector in zip(words, vectors, strict=True)]
    write_text(path, "\n".join(["4 3", *lines] if rng.integers(2) else lines))
    return vectors


@form("names.txt", lambda path: read_names(str(path)))
def names(rng, path):
    listed = labels(rng, 3)
    write_text(path, "\r\n".join(listed))
    return listed


@form("senses.json", read_senses)
def senses(rng, path):
    synsets = {name: f"dog.n.0{rng.integers(1, 8)}" for name in NAMES.objects}
    write_json(path, synsets)
    return synsets


ODD_VALUES = st.sampled_from(
    [
        *(None, True, -1, 0, 1, 0.5, 2**31, 10**30, 10**400, 1e308, -1e308, float("nan"), float("inf")),
        *("", " ", "x", "7", "\ud800", [], {}, [[]], [None], [1, 2], [[1, 2, 3, 4]], ["a", "b", "c"], {"0": 1}),
    ]
)
ODD_BYTES = st.binary(max_size=3) | st.sampled_from([b"-", b"9" * 5000, b"e999", b'"', b"\n", b",", b" ", b"nan"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("forms")


def written(kind, seed, folder):
    path = Path(folder, kind, FORMS[kind].name)
    path.parent.mkdir(exist_ok=True)
    return path, FORMS[kind].write(np.random.default_rng(seed), path)


def read_damaged(kind, path):
    """NumPy's warnings count as faults: an overflow must not pass for a number."""
    with warnings.catch_warnings(), contextlib.suppress(InputError):
        warnings.simplefilter("error", RuntimeWarning)
        FORMS[kind].read(path)


@pytest.mark.parametrize("kind", FORMS)
@settings(max_examples=8)
@given(seed=SEEDS)
def test_a_written_file_reads_back_the_same(kind, seed, folder):
    path, wanted = written(kind, seed, folder)
    assert FORMS[kind].read(path) == wanted


@pytest.mark.parametrize("kind", FORMS)
@settings(max_examples=25)
@given(data=st.data())
def test_damaged_bytes_give_an_input_error_or_are_read(kind, data, folder):
    content = bytearray((path := written(kind, 0, folder)[0]).read_bytes())
    start = data.draw(st.randoms(use_true_random=True)).randrange(len(content))
    inserted = data.draw(ODD_BYTES)
    length = data.draw(st.sampled_from([0, 1, len(inserted), len(content)]))
    content[start : start + length] = inserted
    path.write_bytes(content)
    read_damaged(kind, path)


def places(value):
    """Each (container, key) of a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@pytest.mark.parametrize("kind", [kind for kind, entry in FORMS.items() if ".json" in entry.name])
@settings(max_examples=25)
@given(data=st.data())
def test_a_wrong_or_missing_value_gives_an_input_error_or_is_read(kind, data, folder):
    root = [read_json(path := written(kind, 0, folder)[0])]
    container, key = data.draw(st.sampled_from(places(root)))
    container[key] = data.draw(ODD_VALUES)
    if container is not root and data.draw(st.integers(0, 5)) == 5:
        del container[key]
    with writing(path) as file:
        file.write(json.dumps(root[0]).encode())
    read_damaged(kind, path)


@settings(max_examples=25)
@given(data=st.data())
def test_a_wrong_or_missing_array_gives_an_input_error_or_is_read(data, folder):
    arrays = dict(np.load(path := written("segment_arrays", 0, folder)[0]))
    key = data.draw(st.sampled_from(sorted(arrays)))
    whole = arrays.pop(key)
    changed = [whole.ravel()[1:], whole.ravel()[:0], whole[None], whole.astype(str), np.array(-1), np.array(np.nan)]
    changed += [np.full(whole.shape, value) for value in (-2, 0, 0.5, 10**6, 2**31, np.inf, "x")]
    np.savez(path, **arrays, **data.draw(st.sampled_from([{}, *({key: array} for array in changed)])))
    read_damaged("segment_arrays", path)
