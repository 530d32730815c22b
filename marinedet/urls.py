"""Keeping a camera's password out of everything that is shown or saved."""

import re

HARMLESS = re.compile(r"(channel|subtype|stream|camera)=\w{1,4}", re.IGNORECASE)  # these tell cameras apart


def is_url(text: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", text) is not None


def redacted(url: str) -> str:
    """Without the user and password, or the values that cameras also take them in, as in `?pwd=1234`."""
    scheme, rest = re.fullmatch(r"([\w+.-]+:/+|)(.*)", url, re.DOTALL).groups()  # type: ignore[union-attr]
    before, _, after = rest.rpartition("@")
    if re.search(r"[/?].*=", before, re.DOTALL):  # the @ may be inside a value, or inside the password
        return f"{scheme}***"
    if not (first := re.search(r"\w*=", after)):
        return scheme + after
    pairs = (pair if HARMLESS.fullmatch(pair) else "***" for pair in after[first.start() :].split("&"))
    return scheme + after[: first.start()] + "&".join(pairs)


def without_secrets(text: str) -> str:
    """The text, with each URL in it redacted."""
    return re.sub(r"\b[A-Za-z][\w+.-]{1,15}://\S+", lambda url: redacted(url[0]), text)
