"""A small chat model's folder, whose template shows every option."""

import json
import shutil

from tests.references import hub_file

# It shows every option, so that one which is lost on the way changes the ids.
TEMPLATE = """\
{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}
{% for document in documents or [] %}[{{ document.title }}] {{ document.text }}
{% endfor %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}{{ message.tool_calls | tojson if message.tool_calls }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking is false %}<think></think>{% elif reasoning_effort %}Reasoning: {{ reasoning_effort }}{% endif %}
{{ signature }}{% endif %}"""


def model_folder(folder):
    folder.mkdir()
    shutil.copyfile(hub_file("smollm2"), folder / "tokenizer.json")
    config = json.loads(hub_file("smollm2", "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"model_max_length": 4096}))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder
