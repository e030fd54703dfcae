"""TransE alone on WN18: filtered Hits@10, and edges a second beside PyKEEN with the same settings.

    python benchmarks/transe_wn18.py --data WN18 [--pykeen PYTHON]

WN18 holds train.tsv, valid.tsv and test.tsv. PYTHON is the interpreter of an environment with PyKEEN.
"""

import json
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import common
import jax
import jax.numpy as jnp
import numpy as np

from jaxvrd import Config, KnowledgeConfig
from jaxvrd.core.records import Labeller, Vocabulary
from jaxvrd.core.settings import assignments, override
from jaxvrd.knowledge.graph import Graph
from jaxvrd.knowledge.transe import energy, trained_embedding
from jaxvrd.tasks.knowledge import transe_stage
from jaxvrd.training.loop import fit

CONFIG = KnowledgeConfig(
    dimension=50, norm="l1", margin=4, corrupt_predicates=False, steps=5000, batch_size=4096, learning_rate=0.003
)
TIMED_EPOCHS = 10


def filtered_hits(embedding, edges, known):
    """The share of heads and tails that rank in the best ten, once other true answers are set aside."""
    answers, hits = {}, []
    for head, relation, tail in known.tolist():
        answers.setdefault((head, relation, 1), []).append(tail)
        answers.setdefault((tail, relation, -1), []).append(head)
    queries = [(h, r, 1, t) for h, r, t in edges.tolist()] + [(t, r, -1, h) for h, r, t in edges.tolist()]
    energies = jax.jit(
        lambda table, query: energy(
            table.entities[query[0]], query[2] * table.relations[query[1]], table.entities, CONFIG.norm
        )
    )
    for query in queries:
        by_entity = np.array(energies(embedding, jnp.array(query)))
        true, by_entity[answers[query[:3]]] = by_entity[query[3]], np.inf
        hits.append((by_entity <= true).sum() < 10)
    return 100 * np.mean(hits)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--pykeen")
    parser.add_argument("--split", choices=["valid", "test", "none"], default="test")
    parser.add_argument("--set", nargs="+", default=[])
    options = parser.parse_args()
    config, nodes, relations, splits = override(CONFIG, assignments(options.set)), Labeller(), Labeller(), {}
    for name in ("train", "valid", "test"):
        rows = map(str.split, (options.data / f"{name}.tsv").read_text().splitlines())
        splits[name] = np.array(
            [(nodes(head), relations(relation), nodes(tail)) for head, relation, tail in rows], np.int32
        )
    graph = Graph(tuple(nodes.names), tuple(relations.names), splits["train"], np.ones(len(splits["train"]), int))
    stage = transe_stage(config, graph, 0)
    print(common.machine())
    if options.pykeen:
        steps = TIMED_EPOCHS * len(graph.edges) // config.batch_size
        start, more = (
            common.seconds(lambda count=count: fit([replace(stage, steps=count)], Config()), 2)
            for count in (steps, 3 * steps)
        )
        ours = 2 * steps * config.batch_size / (more - start)
        command = [
            options.pykeen,
            Path(__file__).parent / "torch_side/transe.py",
            options.data / "train.tsv",
            json.dumps(asdict(config)),
        ]
        theirs = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        print(f"edges a second: {ours:,.0f}, PyKEEN {theirs:,.0f}, ratio {ours / theirs:.2f}")
    if options.split != "none":
        embedding = jax.device_put(trained_embedding(fit([stage], Config()), Vocabulary(graph.nodes, graph.relations)))
        hits = filtered_hits(embedding, splits[options.split], np.concatenate([*splits.values()]))
        print(f"filtered Hits@10 on {options.split}: {hits:.2f}")


if __name__ == "__main__":
    main()
