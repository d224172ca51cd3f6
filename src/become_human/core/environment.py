"""What the process was started with."""

import os


def variable(name: str) -> str:
    """Empty if it is not set. A pasted value often ends in a space or a line break."""
    return os.environ.get(name, "").strip()


def program() -> list[str]:
    """The command as its owner has to type it: in a clone it is not on the PATH."""
    return ["uv", "run", "become-human"] if "UV_RUN_RECURSION_DEPTH" in os.environ else ["become-human"]
