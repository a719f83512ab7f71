"""Prints the public names and signatures of whichever tokenserve this Python imports."""

import dataclasses
import inspect
import json

import tokenserve
import tokenserve.errors


def parameters(function):
    if inspect.isclass(function) and issubclass(function, Warning):
        return []  # Python's own constructor has no signature.
    return [
        {"name": each.name, "kind": each.kind, "default": None if each.default is each.empty else repr(each.default)}
        for each in inspect.signature(function).parameters.values()
    ]


def describe():
    trained = tokenserve.train(texts=["a few words"], algorithm="bpe", vocab_size=257)
    exported = {name: getattr(tokenserve, name) for name in tokenserve.__all__}
    errors = {
        f"errors.{name}": value
        for name, value in vars(tokenserve.errors).items()
        if inspect.isclass(value) and issubclass(value, tokenserve.TokenserveError)
    }
    classes = {name: value for name, value in exported.items() if inspect.isclass(value)}
    classes |= {"train()": type(trained), "train().report": type(trained.report)}

    names = dict.fromkeys(exported)
    signatures = {name: parameters(value) for name, value in (exported | errors).items() if callable(value)}
    for name, cls in classes.items():
        fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
        for member in {*dir(cls), *fields} - set(dir(Exception)):
            if not member.startswith("_"):
                value = getattr(cls, member, None)
                # A program cannot tell a property from a field, but it can tell either from a method.
                is_method = callable(value)
                names[f"{name}.{member}"] = "method" if is_method else "attribute"
                if is_method:
                    signatures[f"{name}.{member}"] = parameters(value)
    for name, cls in errors.items():
        names[name] = {"code": cls.code, "bases": dict.fromkeys(base.__name__ for base in cls.__mro__[1:])}
    return {"names": names, "signatures": signatures}


if __name__ == "__main__":
    print(json.dumps(describe()))
