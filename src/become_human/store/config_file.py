"""config.json as an owner wrote it. Each mistake is told by its key's path, and never with a secret."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_origin

import structlog
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from become_human.core.errors import Refusal
from become_human.core.settings import Settings
from become_human.core.settings.base import Section, section_in

log = structlog.get_logger()

MAX_BYTES = 2**20
_MAX_FAULTS = 5
_MAX_SHOWN = 80
# Where a secret is, or is pasted by mistake.
_SECRET_KEY = re.compile(r"Env$|^search(\.apiKey)?$|langfuse$|^mcpServers\..*\.(env|headers|args|url)\b")
# Pydantic's own words for these speak of Python.
_ALLOWED = {
    "model_type": "It should be an object, in { }",
    "dict_type": "It should be an object, in { }",
    "tuple_type": "It should be a list, in [ ]",
    "bool_type": "It should be true or false, without quotes",
    "int_type": "It should be a whole number, without quotes",
    "float_type": "It should be a number, without quotes",
    "string_type": "It should be text, in quotes",
    "too_long": "It should be [shortest, longest]",
    "missing": "It should be [shortest, longest]",
}


def warn(path: Path, doubt: str) -> None:
    log.warning(doubt, file=str(path))


def read_text(path: Path) -> str:
    """A small file that the owner edits, or a refusal that says why it cannot be read."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"{path} is over 1 MiB, which is too large for settings. Is it the right file?")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise Refusal(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text


def parse_settings(path: Path) -> tuple[Settings, list[str]]:
    """The settings in a file, and a sentence for each thing in it that has no effect."""
    doubts: list[str] = []

    def note_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        repeated = (key for key, times in Counter(key for key, _ in pairs).items() if times > 1)
        doubts.extend(f"The key {_shown(key)} is given twice. Only the last counts." for key in repeated)
        return dict(pairs)

    try:
        given = json.loads(read_text(path), object_pairs_hook=note_repeats, parse_float=_number)
    except json.JSONDecodeError as error:
        raise Refusal(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.\n"
            "Look there for a missing or extra comma, quote or bracket. JSON allows no comments."
        ) from None
    except (ValueError, RecursionError):
        raise Refusal(f"{path} has a number too long, or brackets too deep, to be read.") from None
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        faults = dict.fromkeys(f"{path}: {_fault(details)}." for details in error.errors()[:_MAX_FAULTS])
        raise Refusal("\n".join(faults)) from None
    return settings, doubts + list(_unknown_keys(given, Settings, ""))


def sound_part(path: Path) -> tuple[Settings, set[str]]:
    """What can be used of a file that may have mistakes, and the sections that fell back to defaults."""
    try:
        given = json.loads(read_text(path), parse_float=_number) if os.path.lexists(path) else {}
        return Settings.model_validate(given), set()
    except ValidationError as error:
        if isinstance(given, dict):
            unsound = {str(details["loc"][0]) for details in error.errors()}
            return Settings.model_validate({key: given[key] for key in given.keys() - unsound}), unsound
    except (Refusal, ValueError, RecursionError):
        pass
    return Settings(), {str(field.alias) for field in Settings.model_fields.values()}


def _number(text: str) -> float:
    """JSON has one kind of number, so 3e5 is whole. Past 2**53 it has lost digits, and is no id."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _fault(details: ErrorDetails) -> str:
    steps = details["loc"][:-1] if details["type"] == "missing" else details["loc"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:] or "the file"
    value = details["input"]
    allowed = _ALLOWED.get(details["type"]) or details["msg"].removeprefix("Value error, ")
    if isinstance(value, dict) and _paths(Settings, "").get(key):
        return f"{key}.{allowed}"  # A rule between two keys of a section, which names them itself.
    shown = "not usable" if _SECRET_KEY.search(key) else _shown(value)
    return f"{key} is {shown}. {allowed.replace('Input should', 'It should')}"


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "a nested list"
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):  # An address can carry a password before its @, or a key after its ?.
        text = re.sub(r"\?.*", '?…"', re.sub(r"^.*@", '"…@', text))
    return text if len(text) <= _MAX_SHOWN else text[:_MAX_SHOWN] + "…"


def _paths(section: type[Section], prefix: str) -> dict[str, bool]:
    """Every key below a section, and whether it opens one of its own."""
    paths: dict[str, bool] = {}
    for field in section.model_fields.values():
        inner = section_in(field.annotation)
        paths[f"{prefix}{field.alias}"] = inner is not None
        if inner and get_origin(field.annotation) not in (dict, tuple):
            paths |= _paths(inner, f"{prefix}{field.alias}.")
    return paths


def _unknown_keys(given: object, section: type[Section], prefix: str) -> Iterator[str]:
    known = {field.alias: field.annotation for field in section.model_fields.values()}
    for key, value in given.items() if isinstance(given, dict) else ():
        if key not in known and key != "$schema":
            nearest = _nearest(key, [f"{prefix}{each}" for each in known])
            yield f"Unknown key {_shown(prefix + key)} is ignored." + (
                f" Did you mean {nearest}?" if nearest else ""
            )
        elif inner := section_in(known.get(key)):
            entries = {key: value}
            if isinstance(value, list):
                entries = {f"{key}[{number}]": each for number, each in enumerate(value)}
            elif get_origin(known[key]) is dict:
                entries = {f"{key}.{name}": each for name, each in value.items()}
            for path, entry in entries.items():
                yield from _unknown_keys(entry, inner, f"{prefix}{path}.")


def _nearest(key: str, siblings: list[str]) -> str | None:
    """A key is misspelt in the right section, or else well spelt in the wrong one."""
    paths = list(_paths(Settings, ""))
    for candidates, cutoff in ((siblings, 0.75), (paths, 0.9), (siblings, 0.5)):
        names = {path.rpartition(".")[2].lower(): path for path in reversed(candidates)}
        if close := difflib.get_close_matches(key.rpartition(".")[2].lower(), names, 1, cutoff):
            return names[close[0]]
    return None
