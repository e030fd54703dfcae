"""Compares runs, with paired bootstrap intervals."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxvrd.core.errors import require
from jaxvrd.datasets.splits import source_of
from jaxvrd.formats.files import PathLike, write_json
from jaxvrd.metrics.bootstrap import DRAWS, Estimate, estimates
from jaxvrd.metrics.samples import Sample
from jaxvrd.report.comparison import FORMATS
from jaxvrd.tasks.evaluation import Evaluation

_DEFAULT_MEASURES = re.compile(
    r"detection/.*|tagging/.*|zero_shot/detection/mAP|(zero_shot/)?predicate/k=1/R@50"
    r"|(predcls|sgcls)/k=1/m?R@50|(phrase|relationship)/k=\w+/R@\d+"
)


@dataclass(frozen=True)
class Comparison:
    """What `compare` finds. Printed, it is a table.

    Example:
        >>> truth = read_truth(video_data)
        >>> comparison = compare({"all": score(truth, truth)}, ["detection/mAP"])
        >>> comparison.rows[0][:6]
        ('detection/mAP', 'all', 1, 100.0, 100.0, 100.0)
    """

    rows: list[Estimate]  # grouped by measure
    protocols: dict[str, dict[str, Any]]  # what each run was scored on

    def text(self, format: str = "table") -> str:
        """As a `table`, as `csv` or as `latex`."""
        require(format in FORMATS, f"format must be one of {', '.join(FORMATS)}, not {format!r}.")
        return FORMATS[format](self.rows)

    def __str__(self) -> str:
        return self.text()

    def write(self, path: PathLike) -> None:
        """Writes it as JSON."""
        content = {"protocols": self.protocols, "draws": DRAWS, "rows": [row._asdict() for row in self.rows]}
        write_json(path, content | {"format_version": 1}, indent=True)


def compare(runs: Mapping[str, Evaluation | Sequence[Evaluation]], measures: Sequence[str] = ()) -> Comparison:
    """Each run's scores, and their differences from the first run's, with 95% intervals.

    The intervals come from drawing the examples again, alike for all runs. Clips of one source video go together.

    Args:
        runs: by name, what `score`, `evaluate` or `evaluate_predictions` gave. A list holds the seeds of one method.
        measures: keys of the metrics; by default the ones that papers report.

    Example:
        >>> truth = read_truth(video_data)
        >>> half = {name: relations[::2] for name, relations in truth.items()}
        >>> row = compare({"all": score(truth, truth), "half": score(half, truth)}, ["detection/R@50"]).rows[1]
        >>> row.run, round(row.difference), row.differs
        ('half', -49, True)
    """
    require(isinstance(runs, Mapping), 'compare takes scores by name, such as {"mine": scores}. See evaluate_all.')
    measures = [measures] if isinstance(measures, str) else measures
    seeds = {name: [run] if isinstance(run, Evaluation) else list(run) for name, run in runs.items()}
    require(seeds and all(seeds.values()), "There is nothing to compare.")
    first = next(iter(seeds))
    reference = seeds[first][0]
    for name, evaluations in seeds.items():
        for evaluation in evaluations:
            require(evaluation.samples, f"{name} has no scores of relations to compare.")
            require(
                _ground_truth_key(evaluation) == _ground_truth_key(reference),
                f"{name} and {first} were scored on different examples. Give all the same data and split.",
            )
    samples = {name: [_samples_with_k(evaluation) for evaluation in evaluations] for name, evaluations in seeds.items()}
    known = list(dict.fromkeys(key for by_seed in samples.values() for key in by_seed[0]))
    unknown = ", ".join(measure for measure in measures if measure not in known)
    require(not unknown, f"No run has the measure {unknown}. There are: {', '.join(known)}")
    clusters = np.unique([source_of(name) for name in reference.examples], return_inverse=True)[1]
    chosen = measures or [key for key in known if _DEFAULT_MEASURES.fullmatch(key)] or known
    protocols = {name: evaluations[0].protocol for name, evaluations in seeds.items()}
    return Comparison(estimates(samples, chosen, clusters), protocols)


def _ground_truth_key(evaluation: Evaluation) -> tuple:
    return evaluation.examples, evaluation.protocol.get("rows"), evaluation.protocol.get("relations")


def _samples_with_k(evaluation: Evaluation) -> Mapping[str, Sample]:
    """Adds k=1 or k=all to the keys of an image predictions file, so that they match a model's keys."""
    if "k" not in evaluation.protocol:
        return evaluation.samples
    k = "k=1" if evaluation.protocol["k"] <= 1 else "k=all"
    return {re.sub(r"/(?=m?R@)", f"/{k}/", key): sample for key, sample in evaluation.samples.items()}
