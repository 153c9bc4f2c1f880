"""Text that is fit for tenants."""

import re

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


def describe(error: Exception) -> str:
    """Returns the error's text, or its kind if it has none."""
    return clean(str(error)) or f"The driver refused: {type(error).__name__}."


def untold(note: str, text: str) -> str:
    """Returns those sentences of the note that the text does not have."""
    return " ".join(part for part in re.split(r"(?<=\.) ", note) if part not in text)
