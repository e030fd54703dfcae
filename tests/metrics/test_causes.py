"""Diagnosis and intervals."""

import numpy as np
import pytest

from jaxvrd import ImageRelations, InputError, VideoRelation, VideoRelations, compare, score
from jaxvrd.core.records import Vocabulary
from jaxvrd.metrics.causes import diagnose
from jaxvrd.metrics.images import image_errors
from jaxvrd.metrics.samples import Sample
from jaxvrd.tasks.evaluation import Evaluation


def relation(predicate, place, score=1.0, end=90, subject="dog"):
    boxes = np.tile([100.0 * place, 0, 100 * place + 49, 49], (end, 1))
    return VideoRelation(subject, predicate, "ball", score, 0, end, boxes, boxes + 5, None, None, None)


def video(*rows):
    return {"park": VideoRelations.from_rows(rows, {})}


def test_each_miss_gets_its_cause_and_its_gain():
    truth = video(*(relation("chase", place) for place in (0, 1, 2, 3, 4, 5, 0)))
    found = video(
        relation("chase", 0, 0.9),
        relation("chase", 1, 0.8, end=30),
        relation("watch", 2, 0.7),
        relation("chase", 3, 0.6, subject="cat"),
        *(relation("chase", 9, 0.5) for _ in range(50)),
        relation("chase", 4, 0.1),
    )
    scores = score(found, truth, diagnose=True)
    assert [(miss.row, miss.cause, miss.nearest_rank) for miss in scores.diagnosis.misses] == [
        (1, "span", 2),
        (2, "predicate", 3),
        (3, "class", 4),
        (4, "rank", 55),
        (5, "boxes", None),
        (6, "repeated", 1),
    ]
    gains = {gain.cause: gain.gains for gain in scores.diagnosis.causes}
    assert gains["boxes"]["R@50"] == pytest.approx(100 / 6 - 100 / 7)
    rows = list(found["park"])
    mended = {
        "span": [rows[0], relation("chase", 1, 0.8), *rows[2:]],
        "predicate": [*rows[:2], relation("chase", 2, 0.7), *rows[3:]],
        "class": [*rows[:3], relation("chase", 3, 0.6), *rows[4:]],
        "rank": [*rows[:-1], relation("chase", 4, 0.89)],
        "repeated": [rows[0], *rows],
    }
    for cause, fixed in mended.items():
        after = score(video(*fixed), truth).metrics
        wanted = {key: after[f"detection/{key}"] - scores.metrics[f"detection/{key}"] for key in ("R@50", "mAP")}
        assert gains[cause] == pytest.approx(wanted)
        assert min(wanted.values()) > 0


def test_an_image_has_the_same_causes_but_for_span():
    def relations(*rows):
        boxes = np.array([[[100 * place, 0, 100 * place + 9, 9]] * 2 for _, place in rows], float).reshape(-1, 2, 4)
        triplets = np.array([triplet for triplet, _ in rows], int).reshape(-1, 3)
        return ImageRelations(Vocabulary(("a", "b"), ("on", "by")), triplets, np.ones(len(rows)), boxes)

    truth = relations(*(((0, 0, 1), place) for place in range(4)))
    errors = [image_errors(truth, relations(((0, 0, 1), 0), ((0, 1, 1), 1), ((1, 0, 1), 2)))]
    errors += [image_errors(truth[:1], relations()), image_errors(truth[:0], truth)]
    misses = diagnose("relationship", ["x", "y", "z"], errors, videos=False).misses
    assert [(miss.example, miss.cause) for miss in misses] == [
        ("x", "predicate"),
        ("x", "class"),
        ("x", "boxes"),
        ("y", "boxes"),
    ]


def run(values, names=None):
    names = names or [f"v{number}" for number in range(len(values))]
    return Evaluation.of(names, {"m": Sample.of(values, range(len(values)))}, {})


def test_intervals_are_those_of_the_normal_approximation_and_paired():
    rng = np.random.default_rng(0)
    values, noise = rng.random(400), rng.normal(0.01, 0.02, 400)
    first, second = compare({"a": run(values), "b": run(values + noise)}).rows
    assert first.high - first.low == pytest.approx(100 * 3.92 * values.std() / 20, rel=0.1)
    assert second.difference_high - second.difference_low == pytest.approx(100 * 3.92 * noise.std() / 20, rel=0.1)
    assert second.differs
    assert second.low < first.value
    assert not first.differs


def test_clips_of_one_video_are_drawn_together_and_seeds_are_pooled():
    values = np.random.default_rng(0).random(50)
    clips = [f"ILSVRC2015_train_{source:05}{clip:03}" for source in range(50) for clip in range(4)]
    (whole,), (cut,) = (compare({"a": evaluation}).rows for evaluation in (run(values), run(values.repeat(4), clips)))
    assert cut.high - cut.low == pytest.approx(whole.high - whole.low, rel=0.1)
    (pooled,) = compare({"a": [run(values), run(1 - values)]}).rows
    assert (pooled.seeds, pooled.low, pooled.high) == pytest.approx((2, 50, 50))
    with pytest.raises(InputError, match="different examples"):
        compare({"a": run(values), "b": run(values[1:])})


def test_a_mean_over_predicates_is_resampled_as_one():
    sample = Sample.of([1, 1, 0, 0], [0, 0, 1, 2], np.array([0, 0, 0, 5]))
    assert sample.mean() == pytest.approx(100 / 3)
    assert sample.weighted_means(np.array([[2.0, 1, 0], [1, 0, 2]])).tolist() == pytest.approx([40, 50])


def test_names_stay_text():
    comparison = compare({r"=a_b & \x 50%": run([0, 1]), "[\x1b": run([1, 1])})
    assert r"=a\_b \& \textbackslash{}x 50\%" in comparison.text("latex")
    assert "\n{[}?" in comparison.text("latex")
    assert ",'=a_b" in comparison.text("csv")
    assert "\x1b" not in str(comparison)
