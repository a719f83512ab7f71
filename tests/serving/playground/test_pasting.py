"""What users paste. Expected ids come from tokenizers, and the words of a command from bash."""

import json
import random
import subprocess

import pytest
from playwright.sync_api import expect

from tests.servers import program
from tests.serving.playground.using import (
    button,
    copied,
    field,
    ids_of,
    models,
    open_text,
    panel,
    paste,
    paste_request,
    settled,
    show,
    shown_ids,
)

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

GEMINI = {"contents": [{"parts": [{"text": "Hello"}]}]}
BODY = '{"messages": [{"role": "user", "content": "hi"}]}'


def selected(page):
    return page.evaluate("(({value, selectionStart: a, selectionEnd: b}) => value.slice(a, b))(document.activeElement)")


def test_pasted_text_has_its_own_line_ends_and_the_rest_keeps_the_file_s(page):
    def assert_counts(text):
        settled(page)
        assert shown_ids(page, "gpt2") == ids_of("gpt2", text)

    open_text(page, b"one\r\ntwo\r\n")
    paste(page, "Text", "one\ntwo\nthree")
    assert_counts("one\ntwo\nthree")
    paste(page, "Text", "a\r\nb")
    page.keyboard.type("\nc")
    assert_counts("a\r\nb\r\nc")
    paste(page, "Text", "\nd", over_all=False)
    assert_counts("a\r\nb\r\nc\nd")
    open_text(page, b"a\r\n\n\r\nb\rc")
    for key in ("Control+Home", "ArrowDown", "Delete", "Control+End", "ArrowLeft", "Enter"):
        field(page, "Text").press(key)
    assert_counts("a\r\n\r\nb\r\n\nc")


def test_a_request_is_priced_for_the_model_that_it_is_meant_for(page):
    show(page, "API request")
    before = models(page)
    paste_request(page, GEMINI)
    assert models(page)[0].startswith("gemini-")
    expect(page.locator("#notice")).to_contain_text("names no model")
    page.keyboard.press("Control+z")
    assert models(page) == before
    paste_request(page, {"generateContentRequest": GEMINI | {"model": "models/gemini-2.5-pro"}})
    assert models(page)[0] == "gemini-2.5-pro"
    paste_request(page, {"anthropic_version": "bedrock-2023-05-31", **json.loads(BODY)})
    assert any(name.startswith("claude-") for name in models(page))
    url = "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.0-flash:generateContent?key=$KEY"
    paste_request(page, f"curl \"{url}\" -d '{json.dumps(GEMINI)}' 2> /dev/null")
    assert models(page)[0] == "gemini-2.0-flash"


COMMANDS = [
    f"curl https://example.com/v1 \\\n  -H \"Authorization: Bearer secret\" \\\n  -d '{BODY}' | cat",
    """curl -sd '{"messages": [{"role": "user", "content": "it'\\''s $5 \\n"}]}' example.com""",
    r'''curl example.com --json "{\"messages\": [{\"role\": \"user\", \"content\": \"\$5 \n \\\\\"}]}"''',
    r"""curl 'example.com' --data-raw $'{"messages":[{"role":"user","content":"it\'s\u0021 \\n \xc3\xa9 \041"}]}'""",
    f"curl example.com -d '{BODY}'|tr -d '\\r'",
    f"curl example.com 2>&1 -d '{BODY}'>&1; true -d x",
    f"curl example.com -d '{BODY}'&& true",
    f"curl example.com -d @- <<'JSON' | tr -d '\\r'\n{BODY}\nJSON",
    f"# A comment's quote\nexport KEY=secret\ncurl example.com --data-binary @- <<'JSON'\n{BODY}\nJSON",
    'curl example.com -d @- <<EOF\n{"messages": [{"role": "user", "content": "\\$5 \\"a\\" \\\\\\\\"}]}\nEOF\n',
]
# Stands in for curl, and prints the body.
PRINT_BODY = """curl() {
    while [[ $1 != -*d && $1 != --data* && $1 != --json ]]; do shift; done
    if [[ $2 == @- ]]; then cat; else printf %s "$2"; fi
}
"""


def test_the_body_is_taken_out_of_a_curl_command_as_bash_would_pass_it(page):
    for command in COMMANDS:
        run = subprocess.run([program("bash"), "-c", PRINT_BODY + command], capture_output=True, check=True)
        paste_request(page, command)
        assert field(page, "Request body").input_value().strip() == run.stdout.decode().strip()
        expect(panel(page, "smollm2").locator(".count")).to_contain_text("tokens")
    assert "secret" not in page.evaluate("JSON.stringify(sessionStorage)")

    command = copied(panel(page, "smollm2"), "Copy as curl")
    paste_request(page, GEMINI)
    paste_request(page, command)
    assert "smollm2" in models(page)
    paste_request(page, """curl example.com -d '{"messages": [{"role": "user", "content": "'"$ASKED"'"}]}'""")
    expect(page.locator("#notice")).to_contain_text("$ASKED")


def test_no_header_of_a_command_that_cannot_be_read_is_kept_or_linked(page):
    command = 'curl https://example.com/v1 -H "Authorization: Bearer secret" -d @body.json'
    paste_request(page, BODY)
    for text in (command, command.replace('"', '^"'), f"cat a | {command}", BODY + command, command[:-15]):
        paste_request(page, text)
        expect(field(page, "Request body")).to_have_value(text)
        expect(page.locator("#problem")).not_to_be_empty()
        assert "secret" not in page.evaluate("JSON.stringify(sessionStorage)")
    button(page, "Copy link").click()
    expect(page.locator("#problem")).to_contain_text("link")
    button(page, "Undo").click()
    expect(field(page, "Request body")).to_have_value(BODY)


FAULTS = [
    ('{\n  "model": “gpt-4o”\n}', "Line 2, column 12", "curly quote"),
    ("{'model': 'gpt-4o'}", "Line 1, column 2", "single quote"),
    ('{"a": [1,\n2,\n]}', "Line 2, column 2", "comma after the last"),
    ('{"a": 1\n "b": 2}', "Line 2, column 2", "comma"),
    ('{"stream": True}', "Line 1, column 12", "true"),
    ('{model: "a"}', "Line 1, column 2", "double quotes"),
    ('{"a": "one\ntwo"}', "Line 1, column 11", "line break"),
    ('{"a": "C:\\dir"}', "Line 1, column 10", "backslash"),
    ('{\n// why\n"a": 1}', "Line 2, column 1", "comments"),
    ('{"a": [\n{"b": 1}', "Line 1, column 7", "never closed"),
    ('{"a": 1}\n{"a": 2}', "Line 2, column 1", "one request"),
    ('{"a":\u00a01}', "Line 1, column 6", "U+00A0"),
    ("curl example.com -d @body.json", "curl", "body.json"),
    ("curl example.com/v1/models", "curl", "no body"),
    ("curl example.com -d '{", "curl", "never closed"),
]


def test_bad_json_is_given_its_place_and_its_cause(page):
    for text, place, cause in FAULTS:
        paste_request(page, text)
        problem = page.locator("#problem").text_content()
        assert place in problem, text
        assert cause in problem, text
    paste_request(page, BODY.replace('"hi"', "“hi”"))
    button(page, "Show").click()
    assert selected(page) == "“"


def test_a_fault_is_found_in_just_the_texts_that_the_browser_refuses(page):
    parts = [*'{}[],:"\\10-.e \n\t“”x', '"a"', "true", "\\u00e9"]
    dice = random.Random(1)
    texts = ["".join(dice.choices(parts, k=dice.randrange(8))) for _ in range(20_000)]
    disagreeing = """async (texts) => {
        const { firstErrorIn } = await import("./static/json_positions.js");
        const parses = (text) => { try { return JSON.parse(text), true } catch { return false } };
        return JSON.parse(texts).filter((text) => parses(text) !== !firstErrorIn(text));
    }"""
    assert page.evaluate(disagreeing, json.dumps(texts)) == []


@pytest.mark.parametrize(
    ("text", "cause", "mend"),
    [
        ('[{"role": "user", "content": "hi"}]', "is a list", 'Put it under "messages"'),
        ("{“messages”: [{“role”: “user”, “content”: “hi”}]}", "curly quote", "Straighten the quotes"),
    ],
)
def test_a_list_of_messages_and_curly_quotes_are_mended_with_a_click(page, text, cause, mend):
    paste_request(page, text)
    expect(page.locator("#problem")).to_contain_text(cause)
    button(page, mend).click()
    expect(field(page, "Request body")).to_have_value(BODY)
    page.keyboard.press("Control+z")
    expect(field(page, "Request body")).to_have_value(text)


def test_a_field_that_the_server_refuses_is_given_its_place(page):
    messages = [{"role": "user", "content": "hi"} for _ in range(40)]
    del messages[30]["content"]
    paste_request(page, {"model": "gpt-4o", "messages": messages})
    # Three lines come before the first message, and each takes four.
    for model in ("gpt-4o", "claude-sonnet-4-5"):
        expect(panel(page, model).locator(".error")).to_contain_text(f"Line {4 + 4 * 30}, messages[30].content: ")
    button(panel(page, "gpt-4o"), "Show").click()
    assert json.loads(selected(page)) == {"role": "user"}
    assert field(page, "Request body").evaluate("box => box.scrollTop / box.scrollHeight") > 0.5

    show(page, "Chat")
    button(page, "Add tool").click()
    field(page, "Tools, as JSON").fill('[\n{"type": "function"}]')
    expect(panel(page, "smollm2").locator(".error")).to_contain_text("Line 2 of the tools")
