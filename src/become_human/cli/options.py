"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

HomeOption = Annotated[
    Path | None,
    Parameter(
        name="--home",
        help="The folder of settings and data. By default BECOME_HUMAN_HOME, else runtime.rootDir, "
        "else ~/.discord-bot-become-human-2.",
    ),
]
