"""Rates how informative a predicate is."""

from functools import cache

from jaxvrd.knowledge.predicates import PREPOSITIONS, active_form, base_form, gerund, usual_predicate

_VAGUE = {"next to", "with", "at", "has", "look at", "watch", "inspect", "face"}
_STATES = {"hold", "wear", "sit on", "stand on", "straddle", "wield"}  # true along with most actions on the same thing


@cache
def informativeness(predicate: str) -> float:
    """Rates how informative a predicate is: 1 for an action such as `ride`; less for `sit on`, `on` and `next to`."""
    names = {usual_predicate(form) for form in (predicate, active_form(predicate) or base_form(predicate))}
    if names & _VAGUE:
        return 0.25
    has_no_verb = gerund(predicate) == base_form(predicate)
    if has_no_verb or {name.partition(" ")[0] for name in names} & PREPOSITIONS:
        return 0.4
    return 0.6 if names & _STATES else 1.0


def is_verb(predicate: str) -> bool:
    """Whether the subject does something, as in `sit on` but not in `on`."""
    return informativeness(predicate) >= informativeness("hold")


def is_mutual(predicate: str) -> bool:
    """Whether the predicate says the same when its subject and its object change places."""
    return usual_predicate(predicate) == "next to"
