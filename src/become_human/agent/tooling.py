"""Runs a model's tool calls. Each gets a short result, whatever goes wrong, and every run ends."""

import json
from collections.abc import Sequence

import structlog
from pydantic_ai.messages import (
    ModelRequest,
    ModelRequestPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from become_human.agent.wording import inert, prompt
from become_human.core.errors import Declined
from become_human.core.ports import ChatError
from become_human.core.prose import clipped
from become_human.core.secrets import redact
from become_human.core.tracing import span
from become_human.models.asking import ModelFailure
from become_human.tools.errand import Errand
from become_human.tools.kit import Result, Tool
from become_human.tools.workspace import workspace_write

log = structlog.get_logger()

MOST_STEPS, MOST_CALLS_AT_ONCE = 8, 8


class Tooling:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.definition.name: tool for tool in tools}
        self._made: set[str] = set()
        self._steps = 0
        self.over = False

    async def run(self, errand: Errand, calls: Sequence[ToolCallPart]) -> ModelRequest:
        """One at a time, since a call may need the file that the one before it wrote."""
        self._steps += 1
        parts: list[ModelRequestPart] = []
        extras: list[UserContent] = []
        for number, call in enumerate(calls):
            result = (
                await self._call(errand, call) if number < MOST_CALLS_AT_ONCE else Result("Too many calls.")
            )
            text = clipped(inert(redact(result.text)), errand.longest_result)
            parts.append(ToolReturnPart(call.tool_name, text, call.tool_call_id))
            extras += result.pictures  # Chat completions take a picture only from the user.
        self.over = self.over or self._steps >= MOST_STEPS
        if self.over:
            extras.append(prompt("wrap-up"))
        return ModelRequest([*parts, UserPromptPart(extras)] if extras else parts)

    async def _call(self, errand: Errand, call: ToolCallPart) -> Result:
        with span(call.tool_name, kind="tool", given=call.args) as traced:
            try:
                result = await self._try(errand, call)
            except (Declined, ChatError, ModelFailure) as error:
                result = f"Not done: {error}"
            except OSError as error:  # Its own text would name paths outside the workspace.
                result = f"Not done: {error.strerror or 'the disk failed'}"
            except Exception as error:
                log.exception("A tool failed", tool=call.tool_name)
                result = f"Not done: the tool broke ({type(error).__name__})."
            result = Result(result) if isinstance(result, str) else result
            traced.result(result.text)
            return result

    async def _try(self, errand: Errand, call: ToolCallPart) -> str | Result:
        try:
            arguments = json.loads(call.args) if isinstance(call.args, str) and call.args else call.args or {}
        except ValueError:
            arguments = None
        self._note(call.tool_name, json.dumps([call.tool_name, arguments or call.args], sort_keys=True))
        if not (tool := self._tools.get(call.tool_name)):
            raise Declined(f"There is no tool {call.tool_name}.")
        if not isinstance(arguments, dict):
            raise Declined("The arguments are not a JSON object.")
        return await tool.run(errand, arguments)

    def _note(self, name: str, call: str) -> None:
        if call in self._made:
            self.over = True
            raise Declined("You have made this very call already.")
        if name == workspace_write.definition.name:
            self._made.clear()  # Running a script again after mending it is no loop.
        self._made.add(call)
