"""The settings of the knowledge graph and its embedding."""

from dataclasses import dataclass

from jaxvrd.core.settings import Settings, setting


@dataclass(frozen=True)
class KnowledgeConfig(Settings):
    """The graph, and the TransE stage that embeds it."""

    graph: str = setting(
        "closure",
        "No graph, the annotated triplets, or those with WordNet's neighbours or all its hypernyms.",
        choices=("none", "annotations", "one_hop", "closure"),
    )
    senses: str = setting("", "A JSON table of your classes' WordNet synsets.")
    text: bool = setting(False, "Describe each class by OWL-ViT's vector for its name too.")
    sharpness: float = setting(4.0, "How strongly an unseen class leans on its nearest WordNet relatives.", 1)
    dimension: int = setting(64, "The size of TransE's vectors.", 1)
    norm: str = setting("squared", "TransE's energy.", choices=("squared", "l1"))
    margin: float = setting(1.0, "The margin of TransE's loss.", 0)
    corrupt_predicates: bool = setting(True, "Corrupt the predicate of half the edges, and not only their ends.")
    by_frequency: bool = setting(True, "Draw edges by how often they are annotated.")
    steps: int = setting(1000, "Steps of the TransE stage.", 1)
    batch_size: int = setting(512, "Edges in a step.", 1)
    learning_rate: float = setting(0.01, "The learning rate of the TransE stage.", 0)
