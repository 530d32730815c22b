"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

from marinedet.urls import without_secrets


class MarinedetError(Exception):
    """A problem the user can fix. The message names the cause and the fix, and is shown without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class NoImagesError(MarinedetError):
    """A folder, list or label file that leads to no image at all."""


class NoLabelsError(MarinedetError):
    """Images of which none has a label file."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `word`: the nearest known word, or else all of them."""
    choices = list(known)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
