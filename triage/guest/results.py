"""What a job leaves behind for the host."""

import json
from typing import Any, Dict


def enter(stage: str) -> None:
    """Written before each step, so that a crash or a hang can be placed."""
    with open("stage", "w") as file:
        file.write(stage)


def finish(result: Dict[str, Any]) -> None:
    with open("result.json", "w") as file:
        json.dump(result, file)
