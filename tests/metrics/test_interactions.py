from collections import defaultdict

import numpy as np
import pytest

from jaxvrd import evaluate_predictions
from tests.helpers import save
from tests.oracles.interactions import average_precision

OBJECTS, VERBS = ["horse", "person", "sports_ball"], ["feed", "no_interaction", "ride"]
CLASSES = [(0, 0), (0, 1), (0, 2), (2, 1)]  # object and verb
RARE = [0, 3]


def box(rng):
    """Boxes are close enough for a prediction to overlap several."""
    x, y = rng.integers(1, 30, 2).tolist()
    return [x, y, x + 60, y + 80]


def write_hico(folder, images):
    """Each image is a list of (class, person's box, object's box)."""
    records = [
        {
            "boxes_h": [np.add(row[1], 1).tolist() for row in rows],
            "boxes_o": [np.add(row[2], 1).tolist() for row in rows],
            "object": [CLASSES[row[0]][0] for row in rows],
            "verb": [CLASSES[row[0]][1] for row in rows],
        }
        for rows in images
    ]
    content = {"annotation": records, "filenames": [f"{image:02}.jpg" for image in range(len(images))], "rare": RARE}
    correspondence = [[number, *pair] for number, pair in enumerate(CLASSES)]
    save(
        folder / "instances_test2015.json",
        content | {"objects": OBJECTS, "verbs": VERBS, "correspondence": correspondence},
    )


def scored(folder, predictions):
    """Each image's predictions are a list of (object, verb, person's box, object's box, score)."""
    results = {
        f"{image:02}.jpg": [
            {"triplet": ["person", VERBS[verb], OBJECTS[thing]], "sub_box": person, "obj_box": other, "score": score}
            for thing, verb, person, other, score in rows
        ]
        for image, rows in enumerate(predictions)
    }
    return evaluate_predictions(save(folder / "predictions.json", {"results": results}), "hico", folder).metrics


def test_hicos_maps_equal_the_oracles_with_empty_images_and_unknown_classes(tmp_path):
    rng = np.random.default_rng(0)
    images = [[(int(rng.integers(4)), box(rng), box(rng)) for _ in range(rng.integers(8))] for _ in range(30)]
    assert [] in images
    write_hico(tmp_path, images)
    predictions = [
        [(int(rng.choice([0, 2])), int(rng.integers(3)), box(rng), box(rng), rng.random()) for _ in range(130)]
        for _ in images
    ]
    truth, found = defaultdict(list), defaultdict(list)
    for image, (rows, predicted) in enumerate(zip(images, predictions, strict=True)):
        for number, *boxes in rows:
            truth[CLASSES[number]].append((image, *boxes))
        for thing, verb, *rest in predicted:
            found[thing, verb].append((image, *rest))
    aps = 100 * np.array([average_precision(truth[pair], found[pair]) for pair in CLASSES])
    metrics = scored(tmp_path, predictions)
    wanted = {"full": aps.mean(), "rare": aps[RARE].mean(), "non_rare": np.delete(aps, RARE).mean()}
    assert {name: metrics[f"hico/mAP/{name}"] for name in wanted} == pytest.approx(wanted)


def test_wrong_verbs_above_the_right_one_cost_precision_and_no_recall(tmp_path):
    pair = [0, 0, 50, 90], [20, 40, 150, 120]
    write_hico(tmp_path, [[(0, *pair)], [(2, *pair)]])
    metrics = scored(tmp_path, [[(0, 2, *pair, 0.9), (0, 0, *pair, 0.1)], [(0, 0, *pair, 0.9), (0, 2, *pair, 0.1)]])
    assert (metrics["relationship/R@100"], metrics["hico/mAP/full"], metrics["action/AP"]) == (100, 50, 50)
