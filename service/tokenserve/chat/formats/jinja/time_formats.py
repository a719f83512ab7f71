"""What a template's output depends on beside its variables, as far as its syntax tree tells."""

from jinja2 import nodes


def time_formats(tree: nodes.Template) -> set[str] | None:
    """The formats that a template gives to strftime_now. None if it may depend on the time or on chance in other ways.

    >>> from jinja2 import Environment
    >>> time_formats(Environment().parse("{{ strftime_now('%Y') if strftime_now is defined }}"))
    {'%Y'}
    >>> time_formats(Environment().parse("{{ strftime_now(style) }}")) is None
    True
    """
    if any(map(_may_be_random, tree.find_all(nodes.Filter))):
        return None
    formats = set()
    understood = {id(test.node) for test in tree.find_all(nodes.Test) if test.name in ("defined", "undefined")}
    for call in tree.find_all(nodes.Call):
        match call:
            case nodes.Call(node=nodes.Name(name="strftime_now"), args=[nodes.Const(value=str(constant))]):
                formats.add(constant)
                understood.add(id(call.node))
    for name in tree.find_all(nodes.Name):
        if name.name in ("strftime_now", "lipsum") and id(name) not in understood:
            return None
    return formats


def _may_be_random(node: nodes.Filter) -> bool:
    if node.name != "map":
        return node.name == "random"
    # The first argument of map is the name of a filter.
    if not node.args:
        return node.dyn_args is not None
    return not isinstance(node.args[0], nodes.Const) or node.args[0].value in ("random", "map")
