"""A results folder: a batch of media goes in, and it can be searched, browsed and sent for correction."""
