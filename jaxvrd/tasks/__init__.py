"""Trains and evaluates from a config. Each task joins a dataset, a model, a loss and metrics."""
