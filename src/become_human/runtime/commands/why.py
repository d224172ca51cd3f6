"""`/why`, also on a message's menu. A model's words go no further than the chat that they are about."""

from dataclasses import replace

from become_human.core.commands import Caller, Command, Invocation, Option, Response
from become_human.core.links import link, message_id_in
from become_human.core.outcomes import Cause
from become_human.core.prose import clipped, one_line
from become_human.core.texts import Text
from become_human.core.why import explain
from become_human.memory import reasons
from become_human.memory.reasons import Reason
from become_human.runtime.commands.kit import Family, is_admin
from become_human.runtime.seat import Seat

WHY = Command(
    "why",
    Text(ko="봇이 왜 답했는지, 왜 가만히 있었는지 알려 줘요", en="Why the bot answered or kept quiet"),
    (
        Option(
            "message",
            Text(
                ko="메시지 링크나 ID. 비우면 여기서 답하지 않은 마지막 메시지",
                en="A message's link or id. By default, the last one here that got no answer",
            ),
        ),
    ),
    menu_label=Text(ko="왜 그랬어?", en="Why?"),
)
NO_LINK = Text(
    ko="메시지 링크나 ID가 아니에요. 메시지 메뉴의 ‘메시지 링크 복사’를 써 주세요.",
    en="That is not a message's link or id. Use Copy Message Link on the message's menu.",
)
NOTHING_PASSED = Text(
    ko="최근에 여기서 그냥 넘긴 메시지가 없어요.", en="It has passed over nothing here lately."
)
NO_RECORD = Text(
    ko="그 메시지에 대한 기록이 없어요. 오래됐거나, 봇이 꺼져 있었거나, 봇이 읽지 않는 메시지예요.",
    en="There is no record of that message. It is too old, the bot was away, or the bot does not read it.",
)
PENDING = Text(ko="아직 기다리거나 생각하는 중이에요.", en="It is still waiting or thinking.")
ASK_THERE = Text(
    ko="자세한 이유는 그 메시지가 있는 채널에서 물어봐 주세요.", en="For more, ask in that message's channel."
)
YOU_ARE_OUT = Text(
    ko="`/optout`을 써서, 봇이 내 메시지는 읽지도 답하지도 않아요. 돌아오려면 `/optin`을 써 주세요.",
    en="You have opted out, so it neither reads nor answers your messages. `/optin` brings you back.",
)
_LATEST = 20
_FOR_ADMINS = (Cause.SHADOW, Cause.ERROR)  # A draft, and a provider's words.


async def _why(seat: Seat, invocation: Invocation) -> Response:
    caller, records = invocation.caller, seat.server.records
    room = seat.ears.rooms.get(caller.channel_id)
    waiting = room.state.open_lines if room else ()
    if "message" in invocation.options:
        if not (message_id := message_id_in(str(invocation.options["message"]))):
            return Response(NO_LINK.say(caller.language))
        pending = next((line for line in waiting if line.id == message_id), None)
        found, missing = [None if pending else reasons.reason_for(records, message_id)], NO_RECORD
    else:
        pending = max(waiting, key=lambda line: line.at, default=None)
        found, missing = [*reasons.unanswered(records, caller.channel_id, _LATEST)], NOTHING_PASSED
    # Who has opted out is not for other members to know, so such a call reads as any unread message does.
    hidden = None if is_admin(seat, caller) else Cause.OPTED_OUT
    reason = next((each for each in found if each and each.outcome.cause is not hidden), None)
    if pending and not (reason and reason.at > pending.at):
        text = f"{link(caller.guild_id, caller.channel_id, pending.id)} {PENDING.say(caller.language)}"
    else:
        text = _told(seat, caller, reason) if reason else missing.say(caller.language)
    is_out = records.state.consent.is_out(caller.member_id)
    return Response(f"{YOU_ARE_OUT.say(caller.language)}\n{text}" if is_out else text)


def _told(seat: Seat, caller: Caller, reason: Reason) -> str:
    server, outcome, language, admin = seat.server, reason.outcome, caller.language, is_admin(seat, caller)
    may_repeat = server.audiences().may_repeat(reason.channel_id, caller.channel_id)
    if not (may_repeat or admin):
        return ASK_THERE.say(language)
    shown = may_repeat and (admin or outcome.cause not in _FOR_ADMINS)
    detail = clipped(one_line(outcome.detail), 1000) if shown else ""
    sentence = explain(replace(outcome, detail=detail), language, server.services.settings.runtime.zone)
    more = f" {ASK_THERE.say(language)}" if outcome.detail and not may_repeat else ""
    return f"{link(server.id, reason.channel_id, reason.message_id)} {sentence}{more}"


FAMILY = Family(commands={WHY: _why})
