"""An admin's answer to a change that was asked for in chat."""

from become_human.core.commands import Caller, Response
from become_human.core.errors import Declined
from become_human.core.texts import Text
from become_human.memory.pen import approve
from become_human.runtime.commands.kit import Family
from become_human.runtime.seat import Seat
from become_human.store.proposals import Proposal

APPROVED = Text(
    ko="<@{admin}> 님이 `{path}` 변경을 승인했어요.", en="<@{admin}> approved the change to `{path}`."
)
REJECTED = Text(
    ko="<@{admin}> 님이 `{path}` 변경을 거절했어요.", en="<@{admin}> rejected the change to `{path}`."
)
CHANGED = Text(
    ko="그사이 `{path}` 파일이 바뀌어서 적용하지 않았어요. 다시 요청해 주세요.",
    en="`{path}` has changed since, so nothing was applied. Please ask again.",
)
SETTLED = Text(ko="이미 처리됐거나 만료된 요청이에요.", en="That request has been settled, or has expired.")


async def _approve(seat: Seat, caller: Caller, key: str) -> Response:
    if not (proposal := _waiting(seat, key)):
        return Response(SETTLED.say(caller.language))
    try:
        await approve(seat.server.records, seat.server.services.clock, proposal, by=caller.member_id)
    except Declined:
        return _verdict(CHANGED, seat, caller, proposal)
    return _verdict(APPROVED, seat, caller, proposal)


async def _reject(seat: Seat, caller: Caller, key: str) -> Response:
    if not (proposal := _waiting(seat, key)):
        return Response(SETTLED.say(caller.language))
    seat.server.records.proposals.drop(key)
    return _verdict(REJECTED, seat, caller, proposal)


def _waiting(seat: Seat, key: str) -> Proposal | None:
    waiting = seat.server.records.proposals.waiting(seat.server.services.clock.now())
    return next((proposal for proposal in waiting if proposal.key == key), None)


def _verdict(text: Text, seat: Seat, caller: Caller, proposal: Proposal) -> Response:
    return Response(text.say(seat.server.language, admin=caller.member_id, path=proposal.path), replaces=True)


FAMILY = Family(admin_clicks={"approve": _approve, "reject": _reject})
