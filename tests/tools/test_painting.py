import re

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from become_human.core.events import Attachment
from become_human.core.settings import Settings
from become_human.memory import pen
from become_human.tools.painting import offered
from standins.codex import IMAGE_KEY, PNG, Answer, CodexServer
from standins.codex_login import MARK, Refuse
from standins.model import KEY
from standins.party import GUILD, HARU, JUN, MINA, MODS, settings_with
from standins.site import Site, picture

CAT = {"prompt": "우주 고양이"}


@pytest.fixture
async def studio():
    async with CodexServer() as server:
        yield server


@pytest.fixture
def keyed(studio, monkeypatch):
    monkeypatch.setenv("PICTURE_KEY", IMAGE_KEY)
    return {"images.baseURL": f"{studio.url}/v1", "images.apiKeyEnv": "PICTURE_KEY"}


def path_in(result):
    return re.search(r"\S*generated/images/\S+", result)[0]


def uploads(party):
    return [file.size for post in party.posts() for file in post.attachments]


def test_the_tools_are_offered_only_where_a_picture_can_be_made():
    key = {"llm.provider": "openai-compatible"}
    assert offered(Settings()) and offered(settings_with(key))
    assert not offered(settings_with(key | {"llm.baseURL": "https://openrouter.ai/api/v1"}))
    assert not offered(settings_with({"tools.imageGeneration": False}))


async def test_a_subscription_draws_a_picture_and_edits_it(party, studio):
    studio.log_in(party.home.root / "codex-auth.json")
    await party.start({"llm.provider": "openai-codex", "llm.codex": studio.settings})

    studio.answers += [Answer(calls=[("generate_image", CAT | {"size": "1536x1024"})]), Answer("done")]
    await party.say(MINA, f"@{HARU.name} draw")
    path = path_in(studio.asked[-1].body["input"][-1]["output"])
    studio.answers += [Answer(calls=[("edit_image", {"prompt": "a hat", "images": [path]})]), Answer("done")]
    await party.say(MINA, f"@{HARU.name} with a hat")

    drawn, edited = studio.painted
    assert (drawn["prompt"], drawn["size"], edited["images"]) == ("우주 고양이", "1536x1024", [PNG])
    assert (party.workspace / path).read_bytes() == PNG and uploads(party) == [len(PNG)] * 2


async def test_a_key_edits_an_attachment_together_with_an_earlier_result(party, studio, keyed):
    await party.start(keyed | {"images.openaiModel": "gpt-image-9"})
    earlier, photo = path_in(await party.use("generate_image", CAT)), picture()
    async with Site() as cdn:
        file = Attachment("7001", "me.png", cdn.put("/7001", photo), "image/png", len(photo))
        await party.say(JUN, "me", attachments=(file,))
        await party.use("edit_image", CAT | {"images": ["attachment://7001", earlier], "quality": "high"})

    order = studio.painted[-1]
    assert (order["model"], order["quality"], order["images"]) == ("gpt-image-9", "high", [photo, PNG])
    assert len(uploads(party)) == 2


async def test_what_cannot_be_edited_costs_nothing(party, studio, keyed):
    await party.start(keyed | {"images.maxInputBytes": 100})
    private = path_in(await party.use("generate_image", CAT, where=MODS))
    (party.workspace / "big.png").write_bytes(PNG * 100)
    (party.workspace / "note.txt").write_text("hello")
    refusals = {"no file": [private], "larger": ["big.png"], "not a PNG": ["note.txt"], "1 to 5": []}

    for says, images in refusals.items():
        assert says in await party.use("edit_image", CAT | {"images": images})
    assert len(studio.painted) == 1


@pytest.mark.parametrize(
    ("reply", "limits", "cause"),
    [
        (PNG * 10, {"images.maxOutputBytes": 100}, "maxOutputBytes"),
        (None, {"images.timeoutMs": 50}, "timeoutMs"),
        (b"<html>", {}, "no picture"),
        (Refuse(403, {}), {}, "may not make pictures"),
        (Refuse(500, {"error": {"message": f"Bad {IMAGE_KEY}"}}), {}, "HTTP 500"),
        (PNG, {"images.apiKeyEnv": "OPENAI_API_KEY"}, "API key"),
    ],
)
async def test_a_failure_is_explained_to_the_owner_and_not_repeated(
    party, studio, keyed, reply, limits, cause
):
    await party.start(keyed | limits)
    studio.pictures.append(reply)
    with capture_logs() as logs:
        result = await party.use("generate_image", CAT)

    assert "No picture could be made" in result and not uploads(party) and len(studio.painted) <= 1
    assert cause in str(logs) and MARK not in str(logs)


async def test_the_model_hears_why_a_prompt_was_refused(party, studio, keyed):
    await party.start(keyed)
    studio.pictures.append(Refuse(400, {"error": {"message": "Rejected by the safety system."}}))
    assert "safety system" in await party.use("generate_image", CAT)


async def test_a_picture_is_posted_even_if_the_workspace_is_full(party, keyed, monkeypatch):
    monkeypatch.setattr(pen, "QUOTA_BYTES", 1)
    await party.start(keyed)
    assert "not saved" in await party.use("generate_image", CAT) and uploads(party) == [len(PNG)]


async def test_the_openai_key_goes_to_another_endpoint_only_if_it_is_named(party):
    async def refuse(request):
        given.append(request.headers.get("Authorization"))
        return web.Response(status=401)

    given = []
    async with Site() as site:
        site.put("/images/generations", refuse)
        for changes in {"images.baseURL": site.url}, {"images.apiKeyEnv": "OPENAI_API_KEY"}:
            await party.start(changes)
            await party.use("generate_image", CAT)

    assert given == [None, f"Bearer {KEY}"]
    assert settings_with({"images.baseURL": "https://api.openai.com/v1"}).images.key_env == "OPENAI_API_KEY"


async def pictures_charged(party):
    spent, _ = await party.bot.services.models.purse.standing(GUILD)
    return spent["picture"].usd if "picture" in spent else 0


@pytest.mark.parametrize(
    ("reply", "limits", "usd"),
    [
        (PNG, {}, 0.25),
        (PNG * 10, {"images.maxOutputBytes": 100}, 0.25),
        (None, {"images.timeoutMs": 50}, 0.25),
        (Refuse(400, {"error": {"message": "Rejected by the safety system."}}), {}, 0),
        (Refuse(503, {}), {}, 0),
    ],
    ids=["made", "too large", "given up on", "refused", "service down"],
)
async def test_only_a_picture_that_may_have_been_made_is_charged(party, studio, keyed, reply, limits, usd):
    await party.start(keyed | limits | {"budget.pictureUsd": 0.25})
    studio.pictures.append(reply)
    await party.use("generate_image", CAT)
    assert await pictures_charged(party) == usd


async def test_a_picture_that_was_never_asked_for_is_not_charged(party, keyed, monkeypatch):
    async with Site() as gone:
        await party.start(keyed | {"images.baseURL": gone.url, "budget.pictureUsd": 0.25})
    assert "No picture" in await party.use("generate_image", CAT)
    monkeypatch.setenv("PICTURE_KEY", "열쇠")
    assert "No picture" in await party.use("generate_image", CAT)
    assert await pictures_charged(party) == 0
