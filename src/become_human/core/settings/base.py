"""What every section of config.json shares: camelCase keys, frozen values, and the kinds of value."""

import re
from typing import Annotated, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, Strict
from pydantic.alias_generators import to_camel


class Section(BaseModel):
    """A field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        frozen=True,
        strict=True,  # Otherwise `true` would pass for a count of 1.
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )


def section_in(annotation: object) -> type[Section] | None:
    """The section that a key opens, alone or in a list or a mapping."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def _rising(span: tuple[int, int]) -> tuple[int, int]:
    if span[0] > span[1]:
        raise ValueError("It should be [shortest, longest]")
    return span


def _id(value: object) -> str:
    if not isinstance(value, str | int) or not re.fullmatch(r"[0-9]{1,20}", str(value).strip()):
        raise ValueError('It should be a Discord id: digits only, as "Copy ID" gives them')
    return str(value).strip()


def _url(value: str) -> str:
    try:
        url = urlsplit(value)
        sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"\s", value):
        raise ValueError("It should be an address such as https://example.com/v1 or http://localhost:8080/v1")
    return value.rstrip("/")


def _env_name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError("It should be the name of an environment variable; the secret itself goes in .env")
    return value


def _name(value: str) -> str:
    if not value.strip() or not value.isprintable():
        raise ValueError("It should be one line of text, not empty (write a backslash as \\\\)")
    return value.strip()


# JSON has lists, and a frozen section wants tuples. The items stay strict.
FROM_LIST = Strict(False)

Id = Annotated[str, BeforeValidator(_id, json_schema_input_type=str | int)]
Ids = Annotated[tuple[Id, ...], FROM_LIST]
Url = Annotated[str, AfterValidator(_url)]
EnvName = Annotated[str, AfterValidator(_env_name)]
Name = Annotated[str, AfterValidator(_name)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Span = Annotated[tuple[Count, Count], FROM_LIST, AfterValidator(_rising)]
