"""What every section of config.json shares: camelCase keys, frozen values, and the kinds of value."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Section(BaseModel):
    """A field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        frozen=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )


def _rising(span: tuple[int, int]) -> tuple[int, int]:
    if span[0] > span[1]:
        raise ValueError("a range is [shortest, longest]")
    return span


Id = Annotated[str, Field(pattern=r"^\d+$")]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Span = Annotated[tuple[Count, Count], AfterValidator(_rising)]
