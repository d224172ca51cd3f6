"""Small things done to people's text in more than one layer."""


def one_line(text: str) -> str:
    return " ".join(text.split())


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(0, limit - 1)] + "…"


def without_comments(markdown: str) -> str:
    """An unclosed comment is ordinary text, so a typo does not hide the rest of a file."""
    *closed, rest = markdown.split("-->")
    kept = (part.partition("<!--")[0] if "<!--" in part else part + "-->" for part in closed)
    return "".join(kept) + rest
