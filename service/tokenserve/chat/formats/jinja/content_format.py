"""Whether a template wants a message's content as parts. As in vLLM, it does if it loops over the content."""

from jinja2 import nodes


def wants_parts(tree: nodes.Template) -> bool:
    lists = _names_of_messages(tree)
    loops = list(tree.find_all(nodes.For))
    messages = {_path(loop.target) for loop in loops if _path(_core(loop.iter)) in lists} - {None}

    def is_content(node: nodes.Node) -> bool:
        node = _core(node)
        if isinstance(node, nodes.Getitem):
            return node.arg == nodes.Const("content") and _path(node.node) in messages
        return isinstance(node, nodes.Getattr) and node.attr == "content" and _path(node.node) in messages

    # The bare names that hold content where each loop stands: a macro's parameters, or else "content".
    holders = {id(loop): {"content"} for loop in loops}
    for macro in tree.find_all(nodes.Macro):
        given = set()
        for call in tree.find_all(nodes.Call):
            if _path(call.node) == macro.name:
                given |= {name.name for name, value in zip(macro.args, call.args, strict=False) if is_content(value)}
                given |= {keyword.key for keyword in call.kwargs if is_content(keyword.value)}
        holders |= {id(loop): given for loop in macro.find_all(nodes.For)}
    return any(is_content(loop.iter) or _path(loop.iter) in holders[id(loop)] for loop in loops)


def _names_of_messages(tree: nodes.Template) -> set[str]:
    assignments: list[tuple[str | None, nodes.Node]] = []
    for assignment in tree.find_all(nodes.Assign):
        target, value = _path(assignment.target), assignment.node
        assignments.append((target, value))
        if isinstance(value, nodes.Call) and _path(value.node) == "namespace":
            assignments += [(f"{target}.{keyword.key}", keyword.value) for keyword in value.kwargs]
    names = {"messages"}
    while more := {name for name, value in assignments if name and _path(_core(value)) in names} - names:
        names |= more
    return names


def _core(node: nodes.Node) -> nodes.Node:
    """What is left without filters, tests and slices."""
    while True:
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        if (
            not (is_slice or isinstance(node, nodes.Filter | nodes.Test))
            or (inner := getattr(node, "node", None)) is None
        ):
            return node
        node = inner


def _path(node: nodes.Node) -> str | None:
    if isinstance(node, nodes.NSRef):
        return f"{node.name}.{node.attr}"
    if isinstance(node, nodes.Getattr):
        return (base := _path(node.node)) and f"{base}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else None
