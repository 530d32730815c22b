"""Classes are matched by name, never by position."""

from collections.abc import Sequence


def plain_name(name: str) -> str:
    """`Fishing_Boat` and `fishing boat` are the same class."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def shared_classes(ours: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """For each of `ours` that `theirs` has too: our index -> their index."""
    exact = {name: index for index, name in enumerate(theirs)}
    plain = {plain_name(name): index for index, name in enumerate(theirs)}
    return {
        index: exact.get(name, plain[plain_name(name)]) for index, name in enumerate(ours) if plain_name(name) in plain
    }


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
