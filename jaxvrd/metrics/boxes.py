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
    guesses, rows, overlaps = [], [], []
    first_guess = first_row = 0
    for truth, predicted, wanted, given in zip(truths, predictions, true_classes, classes, strict=True):
        guess, row = np.nonzero(given[:, None] == wanted)
        guesses.append(guess + first_guess)
        rows.append(row + first_row)
        overlaps.append(iou(predicted.boxes[guess], truth.boxes[row]))
        first_guess, first_row = first_guess + len(predicted), first_row + len(truth)

    order = ranking(np.concatenate([predicted.scores for predicted in predictions]))
    guess_class, row_class = np.concatenate(classes), np.concatenate(true_classes)
    guess, row, overlap = np.concatenate(guesses), np.concatenate(rows), np.concatenate(overlaps)
    precisions = []
    for label in np.unique(row_class):
        rank = np.empty(len(order), int)
        rank[order] = np.cumsum(guess_class[order] == label) - 1
        own = row_class[row] == label
        ranks = match(rank[guess[own]], row[own], overlap[own], len(row_class))
        precisions.append(average_precision(ranks[row_class == label]))
    return 100 * float(np.mean(precisions))
