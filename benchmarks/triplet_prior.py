"""On real ImageNet-VidVRD labels: what the knowledge graph adds to ranking a video's triplets from its classes alone.

    python benchmarks/triplet_prior.py --train TRIPLETS --test TRIPLETS --tracks FILE

A triplets file lists [video, frames, width, height, "subject-predicate-object"]. A triplet scores its
classes' best track confidences times a prior. Plain frequencies give an unseen triplet nothing. The
others add the counts expected from a back-off: one without a graph, one from TransE, one from WordNet.
The back-off's weight is chosen on a fifth of the training videos.
"""

from collections import defaultdict

import common
import numpy as np

from jaxvrd.datasets.splits import held_out
from jaxvrd.formats.files import read_json
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.knowledge.transe import energy
from jaxvrd.metrics import VideoMatch, video_metrics
from jaxvrd.metrics.matching import MISSED
from jaxvrd.records import Labeller, Vocabulary
from jaxvrd.records.vocabulary import triplet_codes
from jaxvrd.report.tables import print_table
from jaxvrd.tasks.configs import KnowledgeConfig
from jaxvrd.tasks.knowledge import build_knowledge, trained_embedding
from jaxvrd.training.loop import fit

WEIGHTS = (0.3, 1, 3, 10, 30)
KEYS = [f"{prefix}tagging/P@{cut}" for prefix in ("", "zero_shot/") for cut in (1, 5, 10)]


def read_triplets(path, objects, predicates):
    videos = defaultdict(list)
    for video, *_, text in read_json(path):
        subject, predicate, object_ = text.split("-")
        videos[video].append((objects(subject), predicates(predicate), objects(object_)))
    return {video: np.array(rows) for video, rows in videos.items()}


def priors(vocabulary, triplets):
    """The counts [C, P, C], and each back-off as a distribution over predicates for every pair of classes."""
    counts = np.zeros((len(vocabulary.objects), len(vocabulary.predicates), len(vocabulary.objects)))
    np.add.at(counts, tuple(triplets.T), 1)
    stages, ontology, _ = build_knowledge(KnowledgeConfig(), vocabulary, triplets, {})
    entities, relations = map(np.asarray, trained_embedding(fit(stages, 0), vocabulary))
    alike = ontology.own_table().relatives + np.eye(len(entities))

    def shares(table):
        return (table + 1e-9) / (table + 1e-9).sum(1, keepdims=True)

    marginal = shares(counts.sum(2)[..., None] * (counts.sum(0) + 0.1) / (counts.sum((0, 2))[:, None] + 1))
    return counts, {
        "plain frequencies": 0 * counts,
        "back-off to each class alone": marginal,
        "back-off to TransE": shares(np.exp(-4 * energy(entities[:, None, None], relations[:, None], entities))),
        "back-off to WordNet relatives": (
            marginal + shares(np.einsum("as,spo,bo->apb", alike, counts, alike, optimize=True))
        )
        / 2,
    }


def tagging(prior, videos, confidences, trained):
    matches = []
    for name, truth in videos.items():
        best, second = confidences[name]
        pairs = np.where(np.eye(len(best)), best * second, best[:, None] * best)
        scores = prior * pairs[:, None]
        ranked = np.argsort(-scores.ravel(), kind="stable")[: (scores > 0).sum()]
        codes = triplet_codes(np.column_stack(np.unravel_index(ranked, scores.shape)))
        matches.append(VideoMatch(codes, triplet_codes(truth), np.full(len(truth), MISSED)))
    return video_metrics(matches, trained)


def two_best(found, classes):
    """[2, C]: each class's highest and second highest confidence, from (class, score) pairs."""
    return np.array(
        [sorted([0, 0, *(score for label, score in found if label == index)])[:-3:-1] for index in range(classes)]
    ).T


def main():
    parser = common.parser(__doc__)
    for name in ("--train", "--test", "--tracks"):
        parser.add_argument(name, required=True)
    options = parser.parse_args()
    objects, predicates = Labeller(), Labeller()
    train, test = (read_triplets(path, objects, predicates) for path in (options.train, options.test))
    found = {
        name: [(objects(track.label), track.score) for track in tracks]
        for name, tracks in read_tracks(options.tracks).items()
    }
    vocabulary, classes = Vocabulary(tuple(objects.names), tuple(predicates.names)), len(objects.names)

    held = {name: rows for name, rows in train.items() if held_out(name, 0) or held_out(name, 1)}
    rest = np.concatenate([rows for name, rows in train.items() if name not in held])
    # Training videos have no detector tracks, so their annotated classes stand in.
    present = {
        name: two_best(
            [(label, 1) for label in [*set(rows[:, ::2].ravel()), *set(rows[rows[:, 0] == rows[:, 2], 0])]], classes
        )
        for name, rows in held.items()
    }
    counts, backoffs = priors(vocabulary, rest)
    weights = {
        name: max(
            WEIGHTS, key=lambda weight, own=own: tagging(counts + weight * own, held, present, rest)["tagging/P@10"]
        )
        for name, own in backoffs.items()
    }

    everything = np.concatenate(list(train.values()))
    counts, backoffs = priors(vocabulary, everything)
    detected = {name: two_best(found.get(name, ()), classes) for name in test}
    results = {
        name: tagging(counts + weights[name] * own, test, detected, everything) for name, own in backoffs.items()
    }
    print_table(["prior", *KEYS], [[name, *(metrics[key] for key in KEYS)] for name, metrics in results.items()])


if __name__ == "__main__":
    main()
