"""Average precision of object detections at IoU 0.5."""

from collections.abc import Sequence

import numpy as np

from jaxvrd.core.geometry import iou
from jaxvrd.core.records import Detections, Labeller
from jaxvrd.metrics.matching import average_precision, match, ranking


def detection_ap(truths: Sequence[Detections], predictions: Sequence[Detections]) -> float:
    """The mean over the annotated classes of their AP50."""
    labeller = Labeller()
    true_classes = [labeller.number(truth.labels) for truth in truths]
    classes = [labeller.number(predicted.labels) for predicted in predictions]

    # Pair each prediction with the true boxes of its class. Both are numbered through all images.
    pairs = []
    first_prediction = first_row = 0
    for truth, predicted, true_ids, ids in zip(truths, predictions, true_classes, classes, strict=True):
        guesses, rows = np.nonzero(ids[:, None] == true_ids)
        pairs.append((guesses + first_prediction, rows + first_row, iou(predicted.boxes[guesses], truth.boxes[rows])))
        first_prediction += len(predicted)
        first_row += len(truth)
    guesses, rows, overlaps = map(np.concatenate, zip(*pairs, strict=True))

    order = ranking(np.concatenate([predicted.scores for predicted in predictions]))
    ranked_classes = np.concatenate(classes)[order]
    row_classes = np.concatenate(true_classes)
    precisions = []
    for label in np.unique(row_classes):
        rank_in_class = np.empty(len(order), int)
        rank_in_class[order] = np.cumsum(ranked_classes == label) - 1
        in_class = row_classes[rows] == label
        ranks = match(rank_in_class[guesses[in_class]], rows[in_class], overlaps[in_class], len(row_classes))
        precisions.append(average_precision(ranks[row_classes == label]))
    return 100 * float(np.mean(precisions))
