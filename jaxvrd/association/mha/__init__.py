"""Multiple Hypothesis Association (Su et al., ACM MM 2020). Start reading at `step.py`."""
