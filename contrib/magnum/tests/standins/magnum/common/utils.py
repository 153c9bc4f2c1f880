from typing import Any


def execute(*command: Any, **options: Any) -> tuple[str, str]:
    raise AssertionError("The test has not replaced Helm.")
