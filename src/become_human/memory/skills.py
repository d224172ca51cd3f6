"""Skills in the Agent Skills format: a folder whose SKILL.md opens with a name and a description."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import yaml

from become_human.core.errors import Declined
from become_human.core.prose import clipped, one_line

NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
_LONGEST_DESCRIPTION, _LONGEST_HEADER = 1024, 8192
_RULE = re.compile(r"^---[ \t]*$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str  # Its folder's, which is what tools and the sandbox find it by.
    description: str
    body: str
    always: bool


def front_page(name: str) -> str:
    return f"skills/{name}/SKILL.md"


@lru_cache(maxsize=256)
def read_skill(name: str, page: str) -> Skill:
    """Raises `Declined` with what is wrong."""
    before, header, body = [*_RULE.split(page, maxsplit=2), None, None][:3]
    if header is None or body is None or (before or "").strip():
        raise Declined("SKILL.md must open with its name and description between two lines of ---.")
    if len(header) > _LONGEST_HEADER:
        raise Declined(f"The part between the --- lines is over {_LONGEST_HEADER} characters.")
    fields = {str(key).strip().lower(): value for key, value in _fields(header).items()}
    if not isinstance(description := fields.get("description"), str) or not description.strip():
        raise Declined("SKILL.md needs a line `description: what it does and when to use it`.")
    always = fields.get("always")
    is_always = isinstance(always, str) and always.strip().lower() in ("true", "yes", "on")
    return Skill(name, clipped(one_line(description), _LONGEST_DESCRIPTION), body.strip(), is_always)


def _fields(header: str) -> dict[str, object]:
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(fields := yaml.load(header, yaml.BaseLoader), dict):  # Strings only, and no objects.
            return fields
    # People write `description: use it for: this`, which YAML refuses.
    pairs = (line.partition(":") for line in header.splitlines() if not line[:1].isspace())
    return {key: value for key, _, value in pairs}
