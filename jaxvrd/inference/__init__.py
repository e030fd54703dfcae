"""From media to relations. `evaluate` and `detect` both predict through `RelationDetector`."""
