"""PyKEEN's side of transe_wn18.py. Prints its edges a second, start-up left out."""

import json
import sys
import time

import torch
from pykeen.losses import MarginRankingLoss
from pykeen.models import TransE
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

triples, config = TriplesFactory.from_path(sys.argv[1]), json.loads(sys.argv[2])


def seconds(epochs):
    loss, norm = MarginRankingLoss(config["margin"]), 1 if config["norm"] == "l1" else 2
    model = TransE(
        triples_factory=triples, embedding_dim=config["dimension"], scoring_fct_norm=norm, loss=loss, random_seed=0
    )
    optimizer = torch.optim.Adam(model.parameters(), config["learning_rate"])
    loop = SLCWATrainingLoop(
        model=model, triples_factory=triples, optimizer=optimizer, automatic_memory_optimization=False
    )
    start = time.perf_counter()
    loop.train(triples, epochs, config["batch_size"], use_tqdm=False)
    return time.perf_counter() - start


seconds(1)
print(10 * triples.num_triples / (min(seconds(15), seconds(15)) - min(seconds(5), seconds(5))))
