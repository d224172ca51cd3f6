"""Where an OpenAI-compatible server is, who runs it, and its key. No text made here holds the key."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Literal, Self

import httpx2
import openai

from become_human.core.environment import variable
from become_human.core.errors import Refusal
from become_human.core.settings.llm import Model
from become_human.models.http import http_client

Service = Literal["openai", "openrouter", "ollama", "other"]

SERVICES: dict[str, Service] = {"api.openai.com": "openai", "openrouter.ai": "openrouter"}
OLLAMA_PORT = 11434
LOCAL_SUFFIXES = (".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net")
CONNECT_SECONDS = 3
CHECK_SECONDS = 5
# Chat has long pauses, and a new TLS handshake would delay the answer after each.
KEEP_ALIVE = httpx2.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=60)


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: httpx2.URL
    key_env: str
    key: str = field(repr=False)

    @classmethod
    def of(cls, llm: Model) -> Self:
        endpoint = cls(httpx2.URL(llm.base_url), llm.api_key_env, variable(llm.api_key_env))
        if not endpoint.key and not endpoint.local:
            raise Refusal(endpoint.key_missing)
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            raise Refusal(f"{endpoint.key_env} has a character that no key has. Paste it into .env again.")
        return endpoint

    def __str__(self) -> str:
        # The rest of a URL can hold a password or a token.
        return f"{self.url.scheme}://{self.url.netloc.decode()}"

    @property
    def service(self) -> Service:
        return SERVICES.get(self.url.host, "ollama" if self.url.port == OLLAMA_PORT else "other")

    @property
    def local(self) -> bool:
        try:
            return not ip_address(self.url.host).is_global
        except ValueError:
            return "." not in self.url.host or self.url.host.endswith(LOCAL_SUFFIXES)

    @property
    def unreachable(self) -> str:
        return f"Cannot reach the model at {self}. Check that it is running, and llm.baseURL in config.json."

    @property
    def key_missing(self) -> str:
        if not self.key_env:
            return f"{self} needs an API key. Name its variable in this entry's own apiKeyEnv."
        return f"{self} needs an API key. Put {self.key_env}=... in .env."

    @property
    def key_rejected(self) -> str:
        if not self.key_env:
            return self.key_missing
        return f"{self} did not accept the API key. Put a valid one in .env as {self.key_env}."

    def client(self) -> openai.AsyncOpenAI:
        http = http_client(
            limits=KEEP_ALIVE,
            follow_redirects=True,
            # A machine's HTTP_PROXY cannot reach a server that runs beside the bot.
            trust_env=not (self.local and self.url.scheme == "http"),
        )
        return openai.AsyncOpenAI(
            base_url=self.url,
            api_key=self.key or "none",
            http_client=http,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        )

    async def check(self, client: openai.AsyncOpenAI) -> None:
        """Refuse only on proof: a server may be busy, lack this route, or keep it from a restricted key."""
        route = "/key" if self.service == "openrouter" else "/models"  # OpenRouter lists models to anyone.
        try:
            await client.get(route, cast_to=httpx2.Response, options={"timeout": CHECK_SECONDS})
        except openai.AuthenticationError:
            raise Refusal(self.key_rejected) from None
        except openai.APIConnectionError as error:
            if not isinstance(error.__cause__, httpx2.ReadTimeout):
                raise Refusal(self.unreachable) from None
        except openai.APIStatusError:
            pass
