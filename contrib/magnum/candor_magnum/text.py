"""Text that is fit for tenants, and the add-on's share of a status_reason."""

import re

# What follows this in a status_reason is the add-on's, and what precedes it is the driver's.
MARKER = "[Candor]"
MESSAGE_LIMIT = 1024
REASON_LIMIT = 2048

# Stock CAPO quotes whole HTTP answers, and those can echo the request.
_REDACTIONS = (
    (re.compile(r"(?i)(user_?data\W{0,3}value:).*"), r"\1 [redacted]"),
    (
        re.compile(r"""(?i)((?:password|secret|token|user_?data|adminpass)\\?["']?(?:=|:(?=\S)|(?<=["']): ))\S+"""),
        r"\1[redacted]",
    ),
    (re.compile(r"""\b[a-z][a-z0-9+]{1,15}://[^\s"'\]]+"""), "[URL]"),
    (re.compile(r"[\w+/=-]{100,}"), "[long value]"),
)


class Explained(Exception):
    """Tenants read its text, so that names no address and quotes no answer."""


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def clean(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """Returns one printable line, without addresses, credentials or user data."""
    lines = (line.strip().removeprefix("* ") for line in text[: 8 * limit].splitlines())
    text = "; ".join(filter(None, lines)).replace(":; ", ": ")
    text = "".join(character if character.isprintable() else " " for character in text)
    for pattern, replacement in _REDACTIONS:
        text = pattern.sub(replacement, text)
    return shorten(text, limit)


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else text + "."


def drivers_part(reason: str | None) -> str:
    return (reason or "").partition(MARKER)[0].rstrip()


def our_part(reason: str | None) -> str:
    return (reason or "").partition(MARKER)[2].strip()


def with_our_part(reason: str | None, ours: str) -> str | None:
    """Replaces the add-on's part of a reason, and leaves the driver's."""
    theirs = drivers_part(reason)
    # magnum-cluster-api quotes the summary itself in some states.
    if not ours or ours in theirs:
        return theirs or None
    return f"{theirs} {MARKER} {shorten(ours, REASON_LIMIT)}".lstrip()
