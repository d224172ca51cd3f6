"""Which model is asked, and how much it is shown."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from become_human.core.settings.base import Count, EnvName, Name, Positive, Section, Url

ImageBytes = Annotated[int, Field(gt=0, le=32 * 2**20)]


class UsageLimit(Section):
    enabled: bool = False
    """Pause while little of the subscription's quota is left."""
    min_remaining_percent: Annotated[float, Field(ge=0, le=100)] = 20
    """Pause when any quota window has less than this left."""
    poll_interval_ms: Annotated[int, Field(ge=10_000, le=3_600_000)] = 60_000
    """How often the quota is read. A failed reading pauses the bot."""


class Codex(Section):
    auth_path: Name = "~/.discord-bot-become-human-2/codex-auth.json"
    """Where the login is kept. The default moves with the home."""
    transport: Literal["auto", "responses", "websocket"] = "auto"
    """`responses` is SSE; `auto` is a websocket that falls back to SSE."""
    usage_limit: UsageLimit = UsageLimit()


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


class Images(Section):
    openai_model: Name = "gpt-image-2.6-sunburst"
    """The image model used with an OpenAI key."""
    timeout_ms: Positive = 180_000
    """How long a picture may take."""
    max_input_bytes: ImageBytes = 20 * 2**20
    """The largest picture that is read or edited."""
    max_output_bytes: ImageBytes = 20 * 2**20
    """The largest picture that is accepted back."""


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
