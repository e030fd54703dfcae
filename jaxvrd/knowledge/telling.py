"""How much a predicate says."""

from jaxvrd.knowledge.spellings import PREPOSITIONS, usual_predicate

_VAGUE = ("next to", "with", "at", "has", "look at", "watch", "inspect", "face")
_STATES = ("hold", "wear", "sit on", "stand on", "straddle", "wield")  # true along with most actions on the same thing


def tellingness(predicate: str) -> float:
    """1 for an action, and less for what says less: `ride` before `sit on`, `on` and `next to`, in that order."""
    name = usual_predicate(predicate)
    if name in _VAGUE:
        return 0.25
    return 0.4 if name.partition(" ")[0] in PREPOSITIONS else 0.6 if name in _STATES else 1.0
