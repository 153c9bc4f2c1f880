import pytest

from candor_magnum.text import MESSAGE_LIMIT, clean


@pytest.mark.parametrize(
    ("raw", "want"),
    [
        ("Quota exceeded for cores: Requested 4.", "Quota exceeded for cores: Requested 4."),
        ("Cannot read the Secret: it is missing.", "Cannot read the Secret: it is missing."),
        (
            "* NodeHealthy:\n  * Node.Ready: False\n* Deleting: draining",
            "NodeHealthy: Node.Ready: False; Deleting: draining",
        ),
        ("accessing [POST https://nova.internal:8774/v2.1/servers], got 400", "accessing [POST [URL]], got 400"),
        ("Invalid input for user_data. Value: I2Nsb3Vk\nmore", "Invalid input for user_data. Value: [redacted]"),
        ('{"password": "hunter2"} and token=abc.def', '{"password": [redacted] and token=[redacted]'),
        ("sent " + "QUJD" * 40, "sent [long value]"),
        ("red \x1b[31mtext\x07", "red  [31mtext "),
    ],
)
def test_clean(raw, want):
    assert clean(raw) == want


def test_long_text_is_cut():
    assert len(clean("word " * 10_000)) == MESSAGE_LIMIT
