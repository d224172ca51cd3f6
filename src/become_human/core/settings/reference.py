"""The settings as a JSON Schema for editors and as a page for people, both made from the code."""

import json
from collections.abc import Iterator
from typing import Any

from become_human.core.settings import Settings
from become_human.core.settings.base import Section, section_in

SCHEMA_FILE = "config.schema.json"


def json_schema() -> str:
    schema = Settings.model_json_schema()
    schema["properties"] = {"$schema": {"type": "string"}} | schema["properties"]
    for section in (schema, *schema["$defs"].values()):
        if "properties" in section:
            section["additionalProperties"] = False  # So that an editor marks a misspelt key.
    return json.dumps(schema, indent=2, ensure_ascii=False) + "\n"


def tables() -> str:
    """Markdown, one table for each section."""
    return "\n".join(_tables(Settings, "", {}))


def _tables(section: type[Section], path: str, seen: dict[type[Section], str]) -> Iterator[str]:
    if section in seen:
        yield from (f"## {path}", "", f"The same keys as `{seen[section]}`.", "")
        return
    seen[section] = path
    defaults: dict[str, Any] = section.model_construct().model_dump(
        mode="json", by_alias=True, warnings=False
    )
    rows, inner = [], []
    for field in section.model_fields.values():
        key = field.alias or ""
        if kind := section_in(field.annotation):
            inner.append((kind, f"{path}.{key}".lstrip(".")))
        if field.annotation is not kind:
            default = f"`{json.dumps(defaults[key], ensure_ascii=False)}`" if key in defaults else ""
            rows.append(f"| `{key}` | {default} | {' '.join((field.description or '').split())} |")
    if rows:
        yield from (
            f"## {path or 'Top level'}",
            "",
            "| Key | Default | Meaning |",
            "|---|---|---|",
            *rows,
            "",
        )
    for kind, inner_path in inner:
        yield from _tables(kind, inner_path, seen)
