"""Classes are matched by name, never by position."""

from collections.abc import Sequence

from marinedet.errors import MarinedetError, did_you_mean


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


def chosen_classes(wanted: Sequence[str] | None, names: Sequence[str]) -> list[int]:
    """Indices for `classes=`, whose entries are names or, failing that, numbers."""
    if wanted is None:
        return list(range(len(names)))
    chosen = shared_classes(wanted, names)
    for position, word in enumerate(wanted):
        if position not in chosen:
            if not (word.isdecimal() and int(word) < len(names)):
                raise MarinedetError(f"The model has no class '{word}'. {did_you_mean(word, names)}")
            chosen[position] = int(word)
    return sorted(set(chosen.values()))


def printable(text: object) -> str:
    """Without control characters, which would let a name in a dataset drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
