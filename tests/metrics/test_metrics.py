from dataclasses import replace

import numpy as np
import pytest

from jaxvrd import Detections, ImageRelations, read_video_predictions, write_predictions
from jaxvrd.core.records import Vocabulary
from jaxvrd.datasets.generated_videos import generated_video
from jaxvrd.metrics import detection_ap, image_ranks, image_samples, match_video, video_metrics
from jaxvrd.metrics.actions import action_ap, calibration, judge
from jaxvrd.metrics.matching import MISSED
from jaxvrd.metrics.samples import means
from jaxvrd.tasks.study import annotated_relations
from tests.helpers import load
from tests.oracles import scoring as oracle

NAMES = Vocabulary(("person", "horse"), ("ride", "on"))


def relations(*rows):
    boxes = [[[left, 0, right, 9], [100, 0, 109, 9]] for _, left, right, _ in rows]
    return ImageRelations(
        NAMES, np.array([(0, row[0], 1) for row in rows]), np.array([row[3] for row in rows]), np.array(boxes, float)
    )


def test_half_an_overlap_counts_with_both_end_pixels():
    truth = relations((0, 0, 9, 1))
    assert image_ranks(truth, relations((0, 0, 4, 1))) == [0]
    assert image_ranks(truth, relations((0, 0, 3, 1))) == [MISSED]
    assert image_ranks(truth, relations((0, 0, 3, 1)), phrase=True) == [0]


def test_a_prediction_takes_one_row_the_best_free_one():
    truth = relations((0, 0, 9, 1), (0, 0, 7, 1), (0, 0, 7, 1), (1, 0, 9, 1))
    assert image_ranks(truth, relations((0, 0, 7, 0.2), (0, 0, 7, 0.9))).tolist() == [MISSED, 0, 1, MISSED]


def test_recalls():
    recalls = means(
        image_samples("t", [[0, 49], [50, MISSED]], np.array([0, 0, 0, 1]), np.array([False, False, True, True]))
    )
    assert (recalls["t/R@50"], recalls["t/R@100"], recalls["t/mR@100"], recalls["zero_shot/t/R@100"]) == (
        50,
        75,
        50,
        50,
    )


def test_ap50_is_the_mean_over_classes():
    boxes = [[0, 0, 9, 9], [50, 0, 59, 9], [90, 0, 99, 9]]
    truth = Detections(boxes[:2], ["a", "b"])
    assert detection_ap([truth], [Detections(boxes, ["a", "b", "b"], [0.1, 0.5, 0.9])]) == 75


@pytest.mark.parametrize("seed", range(3))
def test_video_scores_equal_the_oracles_under_every_protocol(seed, tmp_path):
    rng, videos = np.random.default_rng(seed), [generated_video(10 * seed + number) for number in range(6)]
    truth, guesses = annotated_relations(videos), {}
    vocabulary = truth[videos[0].name].vocabulary
    for name, annotated in truth.items():
        drawn = annotated[rng.integers(len(annotated), size=0 if name == videos[0].name else 120)]
        ends = drawn.durations[:, 1] - (rng.random(len(drawn)) * 0.8 * np.diff(drawn.durations)[:, 0]).astype(int)
        triplets = np.where(rng.random((len(drawn), 1)) < 0.3, drawn.triplets[::-1], drawn.triplets)
        boxes = drawn.boxes + rng.uniform(0, 12, drawn.boxes.shape)
        durations = np.column_stack([drawn.durations[:, 0], ends])
        guesses[name] = replace(
            drawn, triplets=triplets, scores=rng.integers(9, size=len(drawn)) / 9, durations=durations, boxes=boxes
        )
    write_predictions(tmp_path / "truth.json", truth)
    write_predictions(tmp_path / "guesses.json", guesses)
    trained = np.concatenate([truth[video.name].triplets for video in videos[:2]])
    read = read_video_predictions(tmp_path / "guesses.json")
    ours = video_metrics([match_video(truth[name], read[name]) for name in truth], trained)

    wanted, given = (load(tmp_path / name)["results"] for name in ("truth.json", "guesses.json"))
    unseen = {tuple(row["triplet"]) for rows in wanted.values() for row in rows} - set(map(vocabulary.names, trained))
    new, offered = (
        {name: [row for row in rows if tuple(row["triplet"]) in unseen] for name, rows in side.items()}
        for side in (wanted, given)
    )
    cases = {"": (wanted, given), "zero_shot/": (new, offered), "generalized_zero_shot/": (new, given)}
    assert ours == pytest.approx(
        {prefix + key: value for prefix, case in cases.items() for key, value in oracle.video_metrics(*case).items()}
    )
    assert 0 < ours["detection/mAP"] < 100


def test_action_ap_judges_only_annotated_people():
    names = Vocabulary(("person", "cup"), ("hold", "eat"))
    person, other, cup = [0, 0, 9, 9], [50, 0, 59, 9], [9, 0, 19, 9]

    def relations(vocabulary, *rows):
        subjects, predicates, scores = zip(*rows, strict=True)
        triplets = [(0, predicate, 1) for predicate in predicates]
        boxes = [(subject, cup) for subject in subjects]
        return ImageRelations(vocabulary, np.array(triplets), np.array(scores), np.array(boxes, float))

    wider = Vocabulary(names.objects, (*names.predicates, "near"))
    truths = [relations(names, (person, 0, 1)), relations(names, (person, 0, 1), (person, 1, 1))]
    found = [
        relations(wider, (other, 0, 0.99), (person, 2, 0.99), (person, 0, 0.9), (person, 0, 0.85)),
        relations(wider, (person, 0, 0.3)),
    ]
    verdicts = judge(truths, found)
    assert action_ap(verdicts) == pytest.approx(100 * (1 + 2 / 3) / 3)
    assert calibration(verdicts) == [(1, 0.3, 1.0), (2, 0.875, 0.5)]
