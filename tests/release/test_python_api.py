"""A program that was written for the release's library still runs, and gets the same results."""

from inspect import Parameter, Signature

import pytest

from tests.release.comparing import assert_kept
from tests.release.http_requests import BERT, T5
from tests.release.versions import PROGRAMS, on_both

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
# Only encode_batch makes a Batch. `keep` now defaults to the model's side, and test_results_are_kept calls truncate.
CHANGED_SIGNATURES = ("Batch", "Model.truncate", "Tokenizer.truncate")


@pytest.fixture(scope="module")
def descriptions():
    return on_both(lambda version: version.python_output(PROGRAMS / "describe_api.py"))


def test_names_and_error_classes_are_kept(descriptions):
    assert_kept(*(description["names"] for description in descriptions))


def test_old_calls_still_bind(descriptions):
    old, new = (description["signatures"] for description in descriptions)
    old = {name: parameters for name, parameters in old.items() if name not in CHANGED_SIGNATURES}
    assert_kept(
        {name: bindings(parameters, parameters) for name, parameters in old.items()},
        {name: bindings(old[name], parameters) for name, parameters in new.items() if name in old},
    )


def bindings(called, accepted):
    """Makes the calls that one parameter list allows, and returns what each parameter of another list receives."""
    signature = Signature(
        [Parameter(each["name"], each["kind"], default=each["default"] or Parameter.empty) for each in accepted]
    )
    # The options that train takes as **options are tried by name in test_trained_files.py.
    named = [each for each in called if each["kind"] not in VARIADIC]
    required = [each for each in named if each["default"] is None]

    def call(parameters, by_position):
        arguments = [each["name"] for each in parameters if each["kind"] in by_position]
        keywords = {each["name"]: each["name"] for each in parameters if each["kind"] not in by_position}
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            return f"a TypeError: {error}"
        bound.apply_defaults()
        return {each["name"]: bound.arguments.get(each["name"]) for each in named}

    return {
        "by position": call(named, POSITIONAL),
        "by keyword": call(named, [Parameter.POSITIONAL_ONLY]),
        "with defaults": call(required, POSITIONAL),
    }


def test_results_are_kept():
    assert_kept(*on_both(lambda version: version.python_output(PROGRAMS / "use_library.py", "gpt2", BERT, T5)))
