"""OpenAI's login server and the Codex backend on one loopback port. It refuses what they are known to."""

import asyncio
import base64
import hashlib
import json
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import urlencode

from aiohttp import web

CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann"
REDIRECT = "http://localhost:1455/auth/callback"
ACCOUNT = "acct-7"
MARK = "s3cr3t"  # It is in every token and code.
IMAGE_KEY = f"sk-{MARK}-image-key"
PNG = b"\x89PNG\r\n\x1a\n" + b"painted"
MODELS = ("gpt-6.1-sol", "gpt-6.2-sol", "gpt-6-luna", "gpt-9-unheard-of")
FIELDS = {"model", "input", "instructions", "stream", "store", "include", "prompt_cache_key", "reasoning"}
FIELDS |= {"tools", "tool_choice", "parallel_tool_calls", "text"}
LOOKS = {
    "quality": ("auto", "low", "medium", "high"),
    "size": ("auto", "1024x1024", "1536x1024", "1024x1536"),
    "background": ("auto", "opaque", "transparent"),
}


class Refuse(Exception):
    def __init__(self, status, body):
        self.status, self.body = status, body


def need(condition, detail, status=400):
    if not condition:
        raise Refuse(status, {"detail": detail})


@dataclass
class Answer:
    text: str = "ok"
    calls: list = field(default_factory=list)  # Of (name, arguments).
    ending: dict | str | None = "response.completed"  # A whole event, or None to drop the connection.
    hold: asyncio.Event | None = None  # The ending waits for it.


@dataclass
class Asked:
    via: str
    headers: dict
    body: dict


def window(used, resets_in=3600):
    return {"used_percent": used, "limit_window_seconds": 18000, "reset_at": time.time() + resets_in}


def usage(primary=0, secondary=0, **flags):
    windows = {"primary_window": window(primary), "secondary_window": window(secondary, 500_000)}
    return {"plan_type": "plus", "rate_limit": {"allowed": True, "limit_reached": False} | windows | flags}


def _base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class CodexServer:
    def __init__(self):
        self.answers, self.asked = deque(), []  # Answers and refusals to come; requests that were served.
        self.usage, self.polls = usage(), 0
        self.pictures, self.painted = deque(), []
        self.access_tokens, self.refresh_tokens, self.refreshes = set(), set(), 0
        self.auth_faults, self.auth_open = deque(), asyncio.Event()
        self.auth_open.set()
        self.device_enabled, self.device_waits = True, deque()
        self.sockets_enabled, self.sockets, self.handshakes = True, set(), 0
        self.trusts_tokens = True
        self._codes, self._numbers = {}, count(1)

    async def __aenter__(self):
        app = web.Application(middlewares=[self._refusing], client_max_size=2**26)
        app.router.add_get("/oauth/authorize", self._authorize)
        app.router.add_post("/oauth/token", self._token)
        app.router.add_post("/api/accounts/deviceauth/usercode", self._user_code)
        app.router.add_post("/api/accounts/deviceauth/token", self._device_token)
        app.router.add_post("/backend-api/codex/responses", self._sse)
        app.router.add_get("/backend-api/codex/responses", self._socket)
        app.router.add_get("/backend-api/wham/usage", self._usage)
        app.router.add_post("/backend-api/codex/images/{kind:generations|edits}", self._codex_image)
        app.router.add_post("/v1/images/{kind:generations|edits}", self._keyed_image)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.settings = {"baseURL": f"{self.url}/backend-api", "authURL": self.url}
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @web.middleware
    async def _refusing(self, request, handler):
        try:
            return await handler(request)
        except Refuse as refusal:
            if isinstance(refusal.body, str):
                return web.Response(status=refusal.status, text=refusal.body)
            return web.json_response(refusal.body, status=refusal.status)

    # Logging in

    def issue(self):
        number = next(self._numbers)
        claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_account_id": ACCOUNT}})
        access, refresh = f"e30.{_base64url(claims.encode())}.{MARK}{number}", f"rt-{MARK}-{number}"
        self.access_tokens.add(access)
        self.refresh_tokens.add(refresh)
        return {"access_token": access, "refresh_token": refresh, "id_token": access, "expires_in": 864_000}

    def log_in(self, path, *, expires_in=864_000, **others):
        """Leaves a login as the TypeScript bot would."""
        tokens = self.issue()
        entry = {"type": "oauth", "access": tokens["access_token"], "refresh": tokens["refresh_token"]}
        entry |= {"expires": int((time.time() + expires_in) * 1000), "accountId": ACCOUNT}
        path.parent.mkdir(exist_ok=True)
        (draft := path.with_suffix(".draft")).write_text(json.dumps({"openai-codex": entry} | others))
        draft.replace(path)

    def _code_for(self, challenge, redirect):
        self._codes[code := f"code-{MARK}-{next(self._numbers)}"] = challenge, redirect
        return code

    async def _authorize(self, request):
        query = request.query
        need(query["client_id"] == CLIENT_ID and query["response_type"] == "code", "unknown client")
        need(query["redirect_uri"] == REDIRECT, "unknown redirect")
        need(query["code_challenge_method"] == "S256" and "offline_access" in query["scope"], "bad request")
        reply = {"code": self._code_for(query["code_challenge"], REDIRECT), "state": query["state"]}
        return web.Response(status=302, headers={"Location": f"{REDIRECT}?{urlencode(reply)}"})

    async def _token(self, request):
        form = await request.post()
        need(form.get("client_id") == CLIENT_ID, "a form with the client's id is wanted")
        self.refreshes += form["grant_type"] == "refresh_token"
        if self.auth_faults:
            raise self.auth_faults.popleft()
        if form["grant_type"] == "refresh_token":
            if (token := form["refresh_token"]) not in self.refresh_tokens:
                raise Refuse(401, {"error": {"code": "refresh_token_reused", "message": f"{token} is spent"}})
            self.refresh_tokens.remove(token)
        else:
            challenge = _base64url(hashlib.sha256(form["code_verifier"].encode()).digest())
            if self._codes.pop(form["code"], None) != (challenge, form["redirect_uri"]):
                raise Refuse(400, {"error": "invalid_grant"})
        await self.auth_open.wait()
        return web.json_response(self.issue())

    async def _user_code(self, request):
        need(self.device_enabled, "Not Found", 404)
        need(await request.json() == {"client_id": CLIENT_ID}, "unknown client")
        return web.json_response({"device_auth_id": "dev-1", "usercode": "ABCD-1234", "interval": "2"})

    async def _device_token(self, request):
        need(await request.json() == {"device_auth_id": "dev-1", "user_code": "ABCD-1234"}, "unknown device")
        if self.device_waits:
            raise self.device_waits.popleft()
        challenge = _base64url(hashlib.sha256(b"their-verifier").digest())
        code = self._code_for(challenge, f"{self.url}/deviceauth/callback")
        return web.json_response({"authorization_code": code, "code_verifier": "their-verifier"})

    # The backend

    def _admit(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        need(self.trusts_tokens and token in self.access_tokens, f"{token} is not valid", 401)
        need(request.headers.get("chatgpt-account-id") == ACCOUNT, "no account", 403)
        need(request.headers.get("originator"), "no originator", 403)

    async def _usage(self, request):
        self._admit(request)
        self.polls += 1
        if isinstance(self.usage, Refuse):
            raise self.usage
        return web.json_response(self.usage)

    def _answer(self, via, request, body):
        self.asked.append(Asked(via, request.headers.copy(), body))
        need(body.keys() <= FIELDS, f"Unsupported parameter: {body.keys() - FIELDS}")
        need(body.get("stream") is True and body.get("store") is False, "Stream, and do not store")
        model = body["model"]
        need(
            model in MODELS, f"The '{model}' model is not supported when using Codex with a ChatGPT account."
        )
        need(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key is too long")
        need(all("name" in tool for tool in body.get("tools", ())), "Tools are flat")
        for item in body["input"]:
            need(item.get("role") != "system", "System messages are not allowed")
            need(item.get("type") != "reasoning" or item.get("encrypted_content"), "Item not found", 404)
        answer = self.answers.popleft() if self.answers else Answer()
        if isinstance(answer, Refuse):
            raise answer
        return answer

    async def _play(self, answer, body, send):
        """Whether it came to an end."""
        number = next(self._numbers)
        response = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"]}
        await send({"type": "codex.rate_limits", "rate_limits": {}})
        await send(
            {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
        )
        await send({"type": "response.metadata"})
        for index, (item, whole, kind, text) in enumerate(_items(answer, body, number)):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            await send({"type": "response.output_item.added", "item": item} | at)
            for start in range(0, len(text), 4):
                await send({"type": f"response.{kind}.delta", "delta": text[start : start + 4]} | at)
            await send({"type": "response.output_item.done", "item": item | whole} | at)
        if answer.hold:
            await answer.hold.wait()
        if isinstance(answer.ending, str):
            spent = {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}}
            response |= {"status": "completed", "output": [], "usage": spent | {"total_tokens": 110}}
            await send({"type": answer.ending, "response": response})
        elif answer.ending:
            await send(answer.ending)
        return answer.ending is not None

    async def _sse(self, request):
        self._admit(request)
        answer = self._answer("sse", request, body := await request.json())
        await (stream := web.StreamResponse()).prepare(request)

        async def send(event):
            data = json.dumps(event, ensure_ascii=False)
            await stream.write(f"event: {event['type']}\ndata: {data}\n\n".encode())

        await self._play(answer, body, send)
        return stream

    async def _socket(self, request):
        self.handshakes += 1
        need(self.sockets_enabled, "Upgrade Required", 426)
        self._admit(request)
        need(request.headers.get("OpenAI-Beta") == "responses_websockets=2026-02-06", "unknown beta")
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sockets.add(socket)
        try:
            async for frame in socket:
                try:
                    body = frame.json()
                    need(body.pop("type", None) == "response.create", "unknown frame")
                    if not await self._play(self._answer("socket", request, body), body, socket.send_json):
                        request.transport.close()
                except Refuse as refusal:
                    error = refusal.body.get("error") or {"message": refusal.body["detail"]}
                    await socket.send_json({"type": "error", "status": refusal.status, "error": error})
        finally:
            self.sockets.discard(socket)
        return socket

    async def _codex_image(self, request):
        self._admit(request)
        need(request.content_type == "application/json", "JSON is wanted")
        order = await request.json()
        urls = [each["image_url"] for each in order.pop("images", ())]
        need(
            order["model"] == "gpt-image-2" and all(url.startswith("data:image/") for url in urls),
            "bad order",
        )
        return await self._paint(request, order, [base64.b64decode(url.partition(",")[2]) for url in urls])

    async def _keyed_image(self, request):
        given = request.headers.get("Authorization")
        need(given == f"Bearer {IMAGE_KEY}", f"Incorrect API key provided: {given}", 401)
        if request.match_info["kind"] == "generations":
            return await self._paint(request, await request.json(), [])
        form = await request.post()
        need(all(each.content_type.startswith("image/") for each in form.getall("image[]")), "bad mimetype")
        return await self._paint(request, dict(form), [each.file.read() for each in form.getall("image[]")])

    async def _paint(self, request, order, images):
        need(order["prompt"] and all(order[key] in LOOKS[key] for key in LOOKS), "bad order")
        need(len(images) in (range(1, 6) if request.match_info["kind"] == "edits" else [0]), "bad images")
        self.painted.append(order | {"images": images})
        picture = self.pictures.popleft() if self.pictures else PNG
        if isinstance(picture, Refuse):
            raise picture
        if picture is None:
            await asyncio.Event().wait()
        return web.json_response({"created": 1, "data": [{"b64_json": base64.b64encode(picture).decode()}]})


def _items(answer, body, number):
    """Each as it begins, what it gains by its end, and the kind and text of its deltas."""
    sealed = "reasoning.encrypted_content" in body.get("include", ())
    thought = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
    yield thought, {"encrypted_content": f"sealed-{number}"} if sealed else {}, "", ""
    for place, (name, arguments) in enumerate(answer.calls):
        ids = {"id": f"fc_{number}_{place}", "call_id": f"call_{number}_{place}"}
        call, text = {"type": "function_call", "name": name, "arguments": ""} | ids, json.dumps(arguments)
        yield call, {"arguments": text}, "function_call_arguments", text
    if not answer.calls:
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        yield message, {"content": content}, "output_text", answer.text
