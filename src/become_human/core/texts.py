"""The bot's fixed texts exist in Korean and English. Each is declared beside the code that says it."""

import re
from dataclasses import dataclass
from typing import Literal

Language = Literal["ko", "en"]
LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8})*")


def language_of(locale: str) -> Language:
    return "ko" if locale.lower().startswith("ko") else "en"


@dataclass(frozen=True, slots=True, kw_only=True)
class Text:
    ko: str
    en: str

    def say(self, language: Language, /, **values: object) -> str:
        return (self.ko if language == "ko" else self.en).format(**values)
