"""What a misspelt name probably meant."""

from collections.abc import Iterable


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    match = closest(word, choices)
    return f"did you mean {match}?" if match else f"choose from {', '.join(choices)}"
