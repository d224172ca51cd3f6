"""config.json as typed values. Every key has a default, so a file may hold any subset."""

from become_human.core.settings.base import Section
from become_human.core.settings.conversation import Conversation
from become_human.core.settings.discord import Discord, Streaming
from become_human.core.settings.llm import Context, Images, Llm, Observability
from become_human.core.settings.memory import Memory
from become_human.core.settings.tools import Sandbox, Search, Skills, Tools

DEFAULT_HOME = "~/.discord-bot-become-human-2"


class Runtime(Section):
    root_dir: str = DEFAULT_HOME
    """The home, unless `--home` or `BECOME_HUMAN_HOME` names another."""
    default_locale: str = "ko-KR"
    """The language of fixed texts, and of answers when the chat gives no hint."""
    timezone: str = "Asia/Seoul"
    """The time zone in which times are read and told."""


class Settings(Section):
    discord: Discord = Discord()
    llm: Llm = Llm()
    runtime: Runtime = Runtime()
    conversation: Conversation = Conversation()
    streaming: Streaming = Streaming()
    context: Context = Context()
    memory: Memory = Memory()
    tools: Tools = Tools()
    sandbox: Sandbox = Sandbox()
    search: Search = Search()
    skills: Skills = Skills()
    images: Images = Images()
    observability: Observability = Observability()
