"""Tries the chat template of a vocabulary that is yet to be trained, so that a bad one costs no training."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

from tokenserve.base.budget import Budget
from tokenserve.base.plaintext import decode_text
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.errors import InvalidSettings, TemplateRefused, TokenserveError
from tokenserve.formats.end_tokens import END_TOKENS
from tokenserve.training.corpus import TrainingWarning
from tokenserve.training.options import TrainingOptions
from tokenserve.training.pipeline_config import pipeline_config_for
from tokenserve.training.roles import roles_for

# A template may insist on a system message or forbid one, so it need render only one of these.
TRIAL_ROLES = (("user",), ("system", "user"), ("user", "assistant", "user"))
MAX_TRIAL_CHARS = 1 << 20
MARKER = re.compile(r"<\|[^\s<>|]+\|>")


def with_chat_template(options: TrainingOptions, path: Path) -> TrainingOptions:
    """The options with this file's template, once it is known to work with their special tokens."""
    try:
        source = decode_text(path.read_bytes())
        prompts = _trial_prompts(ChatTemplate(source), roles_for(options))
    except OSError as error:
        raise InvalidSettings(f"{path}: cannot read the chat template: {error.strerror}") from None
    except TokenserveError as error:
        raise InvalidSettings(f"{path}: {error}") from None
    if unreserved := sorted(set(MARKER.findall(prompts)) - set(pipeline_config_for(options).special_tokens)):
        message = f"the chat template writes {', '.join(unreserved)}, which will be plain text unless reserved"
        warnings.warn(f"{message} as special tokens", TrainingWarning, stacklevel=3)
    return replace(options, chat_template=source)


def _trial_prompts(template: ChatTemplate, roles: dict[str, str]) -> str:
    for role in END_TOKENS:
        if role in template.variables and role not in roles:
            raise InvalidSettings(f"the template uses {role}, and no token has that role; set the {role} option")
    if "messages" not in template.variables:
        raise InvalidSettings("this is not a Jinja chat template, since it never uses messages")
    variables = {**roles, "tools": None, "documents": None, "add_generation_prompt": True}
    content = [{"type": "text", "text": "Hello"}] if template.wants_parts else "Hello"
    prompts, refusals = [], []
    for speakers in TRIAL_ROLES:
        messages = [{"role": speaker, "content": content} for speaker in speakers]
        try:
            prompts.append(template.render(variables | {"messages": messages}, Budget(max_bytes=MAX_TRIAL_CHARS)))
        except TemplateRefused as refusal:
            refusals.append(refusal)
    if not prompts:
        raise InvalidSettings(f"a trial with simple chats failed: {refusals[0]}")
    return "\n".join(prompts)
