"""Entity association: the objects first, then the intervals in which each predicate holds."""
