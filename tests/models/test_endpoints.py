import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic_ai.tools import ToolDefinition

from become_human.core.errors import Refusal
from become_human.models import endpoint
from standins.model import ModelServer, Say


@pytest.fixture
def pose_as(monkeypatch):
    return lambda service: monkeypatch.setitem(endpoint.SERVICES, "127.0.0.1", service)


@pytest.mark.parametrize(
    ("service", "model", "fields"),
    [
        ("openai", "gpt-5.5", {"max_completion_tokens", "prompt_cache_key"}),
        ("openrouter", "qwen/qwen3", {"max_tokens", "prompt_cache_key"}),
        ("ollama", "qwen3", {"max_tokens"}),
        ("other", "qwen/qwen3", {"max_tokens"}),
    ],
)
async def test_each_service_gets_the_fields_it_reads(
    server, connect, question, pose_as, service, model, fields
):
    pose_as(service)
    schema = {"type": "object", "properties": {"action": {"type": "string"}}}
    response = await connect(model=model, reasoning="low").ask(question(purpose="decide", schema=schema))
    [request] = server.asked("decide")
    assert request.body.keys() & {"max_tokens", "max_completion_tokens", "prompt_cache_key"} == fields
    assert (request.body["model"], request.body["reasoning_effort"]) == (model, "low")
    assert "action" in request.body["response_format"]["json_schema"]["schema"]["properties"]
    assert json.loads(response.text)["action"] == "silent"


async def test_the_cache_key_follows_the_channel_until_it_is_refused(server, connect, question, pose_as):
    pose_as("openai")
    server.script("reply", "a", "b", "c", Say(status=400, body="Unknown field prompt_cache_key"), "d")
    models = connect(model="gpt-5.5")
    for channel in "2234":
        await models.ask(question(channel_id=channel))
    keys = [request.body.get("prompt_cache_key") for request in server.requests]
    assert keys[0] == keys[1] != keys[2]
    assert keys[-1] is None


async def test_a_model_with_tools_only_in_the_responses_api_is_asked_there(connect, question, pose_as):
    asked = {}

    async def respond(http):
        asked[http.path] = await http.json()
        response = {"id": "r", "model": "gpt-6.1-sol", "created_at": 1, "output": []}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_text.delta", "item_id": "m", "content_index": 0, "delta": "hi"},
            {"type": "response.completed", "response": response | {"status": "completed"}},
        ]
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=stream, content_type="text/event-stream")

    pose_as("openai")
    async with RawTestServer(respond) as server:
        models = connect(model="gpt-6.1-sol", baseURL=str(server.make_url("/v1")))
        assert (await models.ask(question(tools=[ToolDefinition(name="weather")]))).text == "hi"
    body = asked["/v1/responses"]
    assert (body["store"], body["reasoning"]["effort"], body["max_output_tokens"]) == (False, "medium", 500)
    assert body["tools"][0]["name"] == "weather"


@pytest.mark.parametrize("status", [200, 403, 404, 503])
async def test_a_server_that_answers_at_all_passes_the_check(server, models, question, status):
    server.listing_status = status
    await models.check()
    assert (await models.ask(question())).text == "ok"


async def test_a_rejected_key_is_refused_without_being_shown(connect, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "wrong-4471")
    with pytest.raises(Refusal, match=r"\.env as OTHER_KEY") as refusal:
        await connect(apiKeyEnv="OTHER_KEY").check()
    assert "4471" not in str(refusal.value)


async def test_an_unreachable_server_is_refused_without_its_password(connect):
    async with ModelServer() as gone:
        models = connect(baseURL=gone.url.replace("//", "//me:plum@"))
    with pytest.raises(Refusal, match=r"llm\.baseURL") as refusal:
        await models.check()
    assert "plum" not in str(refusal.value)


async def test_a_local_server_needs_no_key(server, connect, question, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.key = None
    assert (await connect().ask(question())).text == "ok"


@pytest.mark.parametrize(
    ("settings", "key", "advice"),
    [
        ({"baseURL": "https://models.invalid/v1"}, " ", r"OPENAI_API_KEY=\.\.\. in \.env"),
        ({}, "키를 여기에", "OPENAI_API_KEY"),
        ({"fallbacks": [{"baseURL": "https://models.invalid/v1"}]}, "k", r"fallbacks\[0\].*own apiKeyEnv"),
    ],
)
async def test_settings_that_cannot_work_name_their_fix(connect, monkeypatch, settings, key, advice):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(Refusal, match=advice):
        connect(**settings)
