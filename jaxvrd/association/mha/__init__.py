"""Multiple Hypothesis Association (Su et al., ACM MM 2020). `step` holds the method; the rest are its moves."""
