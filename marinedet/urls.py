"""Keeping a camera's password out of everything that is shown or saved."""

import re

HARMLESS = re.compile(r"(channel|subtype|stream|camera)=\w{1,4}", re.IGNORECASE)  # these tell cameras apart


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", text) is not None


def redacted(url: str) -> str:
    """Without the user and password, or the values that cameras also take them in, as in `?pwd=1234`."""
    scheme, rest = re.fullmatch(r"([\w+.-]+:/+|)(.*)", url, re.DOTALL).groups()  # type: ignore[union-attr]
    before, _, after = rest.rpartition("@")
    if "=" in before and "/" in before.partition("=")[0]:  # the @ may be inside a value, or inside the password
        return f"{scheme}***"
    return scheme + re.sub(r"=[^&]*|\w+=[^&]*", lambda pair: _masked(pair[0]), after)


def _masked(pair: str) -> str:
    return pair if HARMLESS.fullmatch(pair) else f"{pair.partition('=')[0]}=***"


def without_secrets(text: str) -> str:
    """The text, with each URL in it redacted."""
    return re.sub(r"\b[A-Za-z][\w+.-]{1,15}://\S+", lambda url: redacted(url[0]), text)
