"""HICO-DET's average precision of one class, one prediction at a time."""

from fractions import Fraction


def iou(first, second):
    def area(x1, y1, x2, y2):
        return max(x2 - x1 + 1, 0) * max(y2 - y1 + 1, 0)

    shared = area(*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:]))
    return shared / (area(*first) + area(*second) - shared)


def average_precision(truth, predictions):
    """`truth` holds (image, person's box, object's box), and `predictions` the same with a score."""
    taken, curve = set(), []
    for count, (image, person, thing, _) in enumerate(sorted(predictions, key=lambda row: -row[3]), 1):
        overlaps = [min(iou(person, row[1]), iou(thing, row[2])) if row[0] == image else 0 for row in truth]
        if max(overlaps) >= 0.5:
            taken.add(overlaps.index(max(overlaps)))
        curve.append((Fraction(len(taken), len(truth)), len(taken) / count))
    best = [
        max([precision for recall, precision in curve if recall >= Fraction(step, 10)], default=0) for step in range(11)
    ]
    return sum(best) / 11
