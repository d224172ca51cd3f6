"""The bot's fixed texts exist in Korean and English. Each is declared beside the code that says it."""

from dataclasses import dataclass
from typing import Literal

Language = Literal["ko", "en"]


def language_of(locale: str) -> Language:
    return "ko" if locale.lower().startswith("ko") else "en"


@dataclass(frozen=True, slots=True, kw_only=True)
class Text:
    ko: str
    en: str

    def say(self, language: Language, /, **values: object) -> str:
        return (self.ko if language == "ko" else self.en).format(**values)
