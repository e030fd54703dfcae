"""Wiring: a task joins a dataset, a model, a loss and metrics. `runs` trains and evaluates any of them."""
