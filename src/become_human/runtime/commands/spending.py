"""`/status`: what this server has spent today, and what is stopped. No other server's figures are in it."""

from collections.abc import Iterator

from become_human.core.commands import Command, Invocation, Response
from become_human.core.settings.budget import Cap
from become_human.core.texts import Language, Text
from become_human.models.asking import Purpose
from become_human.models.lineup import Lineup
from become_human.models.purse import Need
from become_human.runtime.commands.kit import Family
from become_human.runtime.seat import Seat
from become_human.store.spend import Amount

STATUS = Command(
    "status",
    Text(ko="오늘의 사용량과 모델 상태를 봐요", en="See today's usage and the state of the models"),
    admins_only=True,
)
WORKING = Text(ko="정상적으로 활동 중이에요.", en="Running normally.")
PAUSED = Text(
    ko="Codex 구독을 쓸 수 없어 쉬는 중이에요. 다시 쓸 수 있게 되면 저절로 시작해요.",
    en="Paused, since the Codex subscription cannot be used. It resumes by itself when it can.",
)
STOPPED = {  # The gravest first.
    Need.CALL: Text(
        ko="하루 한도를 다 써서 자정까지 쉬어요.", en="A daily cap is reached. Everything waits for midnight."
    ),
    Need.UPKEEP: Text(
        ko="하루 한도가 거의 다 차서 부를 때만 답하고, 기억 정리도 미뤄요.",
        en="A daily cap is nearly reached. Only calls are answered, and memory upkeep waits.",
    ),
    Need.UNPROMPTED: Text(
        ko="하루 한도가 가까워서 부를 때만 답해요.", en="A daily cap is near. Only calls are answered."
    ),
}
TODAY = Text(ko="**오늘** ({day}, {zone})", en="**Today** ({day}, {zone})")
FIGURES = Text(
    ko="요청 {requests:,}번, 토큰 {tokens:,}개 (캐시 {cached:,}개)",
    en="requests {requests:,}, tokens {tokens:,} ({cached:,} cached)",
)
UNPRICED = Text(
    ko="가격을 모르는 요청 {count:,}번은 금액에서 빠져 있어요.",
    en="Requests of unknown price, which no sum of money includes: {count:,}",
)
CAP = Text(
    ko="이 서버의 하루 한도: {limits} ({share:.0%} 사용)", en="Daily cap here: {limits} ({share:.0%} used)"
)
TOKENS = Text(ko="토큰 {count:,}개", en="{count:,} tokens")
MODELS = Text(ko="**모델**", en="**Models**")
RESTING = Text(ko=" (쉬는 중)", en=" (resting)")
WHY_PAUSED = Text(ko="Codex가 쉬는 이유: {reason}", en="Why Codex is resting: {reason}")
PURPOSES = {
    "reply": Text(ko="답변", en="Answers"),
    "decide": Text(ko="말할지 판단", en="Deciding"),
    "compact": Text(ko="요약", en="Summaries"),
    "dream": Text(ko="기억 정리", en="Dream"),
    "picture": Text(ko="그림", en="Pictures"),
    "other": Text(ko="기타", en="Other"),
}
_MODELLED: tuple[Purpose, ...] = ("reply", "decide", "compact", "dream")


async def _status(seat: Seat, invocation: Invocation) -> Response:
    language, settings = invocation.caller.language, seat.server.services.settings
    models = seat.server.services.models
    spent, stopped = await models.purse.standing(seat.server.id)
    state = next((text for need, text in STOPPED.items() if need in stopped), WORKING)
    lines = [
        (PAUSED if models.lineup.paused else state).say(language),
        TODAY.say(language, day=models.purse.today(), zone=settings.runtime.timezone),
        *_spending(spent, settings.budget.per_server, language),
        MODELS.say(language),
        *_models(models.lineup, language),
    ]
    return Response("\n".join(lines))


def _spending(spent: dict[str, Amount], cap: Cap, language: Language) -> Iterator[str]:
    total = sum(spent.values(), Amount())
    yield _figures(total, language)
    for purpose, name in PURPOSES.items():
        if purpose in spent:
            yield f"- {name.say(language)}: {_figures(spent[purpose], language)}"
    if total.unpriced and (total.usd or cap.usd):
        yield UNPRICED.say(language, count=total.unpriced)
    if cap.is_set:
        limits = [TOKENS.say(language, count=cap.tokens)] if cap.tokens else []
        limits += [f"${cap.usd:g}"] if cap.usd else []
        yield CAP.say(language, limits=", ".join(limits), share=cap.taken_by(total.tokens, total.usd))


def _figures(amount: Amount, language: Language) -> str:
    counts = FIGURES.say(language, requests=amount.requests, tokens=amount.tokens, cached=amount.cached)
    return f"{counts}, ${amount.usd:,.3f}" if amount.requests > amount.unpriced else counts


def _models(lineup: Lineup, language: Language) -> Iterator[str]:
    for purpose in _MODELLED:
        ready = [line for line in lineup.ready(purpose) if not line.ailing]
        names = (
            f"`{line.model.model}`{'' if line in ready else RESTING.say(language)}"
            for line in lineup.chain(purpose)
        )
        yield f"- {PURPOSES[purpose].say(language)}: {' → '.join(names)}"
    if lineup.account and (reason := lineup.account.why_paused):
        yield WHY_PAUSED.say(language, reason=reason)


FAMILY = Family(commands={STATUS: _status})
