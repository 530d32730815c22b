"""The manual against the product."""

import re
import shlex
from pathlib import Path

import pytest

from marinedet.cli.verbs import VERBS, options_of
from marinedet.options.declare import describe, given_options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("weights/*.md")]


@pytest.mark.parametrize("verb", VERBS)
def test_every_option_is_listed_as_declared(verb):
    rows = set(re.findall(r"^\| `(\w+)` \| (.*?) \| (.*) \|$", (ROOT / "docs/options.md").read_text(), re.MULTILINE))
    assert set(describe(options_of(verb))) <= rows
    assert rows <= {row for kind in map(options_of, VERBS) for row in describe(kind)}


def test_every_command_has_options_that_its_verb_accepts():
    text = "\n".join(page.read_text() for page in PAGES)
    commands = re.findall(rf"marinedet ({'|'.join(VERBS)}) (\w+=[^`#|&>\n]+)", text)
    assert len(commands) > 40
    for verb, words in commands:
        values = dict(word.split("=", 1) for word in shlex.split(words) if "=" in word and not word.endswith("="))
        given_options(options_of(verb), values)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
