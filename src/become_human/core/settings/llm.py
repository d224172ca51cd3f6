"""Which model is asked, and how much it is shown."""

from typing import Literal

from pydantic import Field, model_validator

from become_human.core.settings.base import Count, EnvName, Name, Positive, Section, Url
from become_human.core.settings.codex import Codex


class Llm(Section):
    provider: Literal["openai-codex", "openai-compatible"] = "openai-codex"
    """A Codex subscription, or any endpoint that speaks OpenAI's chat completions."""
    model: Name = "gpt-6.1-sol"
    """The model's name. With `openai-compatible` the default is `gpt-5.5`."""
    reasoning: Literal["low", "medium", "high", "xhigh"] = "medium"
    """Reasoning effort. It is dropped for a model that refuses it."""
    base_url: Url = Field("https://api.openai.com/v1", alias="baseURL")
    """The endpoint of `openai-compatible`."""
    api_key_env: EnvName = "OPENAI_API_KEY"
    """The environment variable that holds the endpoint's key."""
    context_window: Positive = 128_000
    """How many tokens the model can take."""
    timeout_ms: Positive = 120_000
    """How long a model may send nothing before the request counts as failed."""
    codex: Codex = Codex()

    @model_validator(mode="before")
    @classmethod
    def _model_follows_provider(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("provider") == "openai-compatible":
            return {"model": "gpt-5.5"} | given
        return given


class Context(Section):
    output_reserve_tokens: Positive = 16_000
    """Tokens kept free for the answer, up to a quarter of the context window."""
    safety_buffer_tokens: Count = 2048
    """Tokens kept free because counting is approximate, up to an eighth of the context window."""
    max_context_message_chars: Positive = 96_000
    """The most that persona, memory and transcript may take together."""
    max_transcript_chars: Positive = 64_000
    """The most that the transcript may take."""
    max_archive_summaries_in_context: Count = 8
    """How many summaries of earlier talk are shown."""
    max_archive_summary_chars: Count = 12_000
    """The most that those summaries may take together."""
    max_memory_chars: Count = 32_000
    """The budget of MEMORY.md."""
    max_user_profile_chars: Count = 16_000
    """The budget of each USER.md."""
    max_tool_result_chars: Positive = 16_000
    """A tool's result is cut to this."""
    max_file_read_bytes: Positive = 131_072
    """How much of a file a tool reads."""
    max_search_result_chars: Positive = 2000
    """Each search hit is cut to this."""


class Langfuse(Section):
    public_key_env: EnvName = "LANGFUSE_PUBLIC_KEY"
    """The environment variable that holds the public key."""
    secret_key_env: EnvName = "LANGFUSE_SECRET_KEY"
    """The environment variable that holds the secret key."""
    host: Url = "https://cloud.langfuse.com"
    """Where traces go."""


class Observability(Section):
    langfuse: Langfuse | None = None
    """Set it to trace each turn."""
