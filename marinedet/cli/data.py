"""marinedet data"""

from collections.abc import Mapping

from marinedet.cli.console import print_table, say
from marinedet.data.survey import survey
from marinedet.names import listed


def _print_counts(title: str, heading: str, counts: Mapping[str, Mapping[str, int | None]]) -> None:
    columns = [column.capitalize() for column in next(iter(counts.values()))]
    print_table(title, [heading, *columns], [[name, *row.values()] for name, row in counts.items()])


def run(values: dict[str, str]) -> None:
    result = survey(**values)
    _print_counts(result.dataset.title, "Split", result.split_counts())
    _print_counts("Objects (small is under 32x32 px, large from 96x96)", "Class", result.class_counts())
    if problems := result.dataset.problems:
        rows = [[kind, listed(places, 2), len(places)] for kind, places in problems.items()]
        print_table("Problems", ["Kind", "Where", "Count"], rows, text_columns=2)
    else:
        say("No problems found.")
    say(f"Saved a contact sheet and the list of problems to {result.folder}")
    if result.output:
        say(f"Copied to {result.output}")
