"""The knowledge module: clean labels, the graph, its WordNet expansion, TransE, and class descriptions."""
