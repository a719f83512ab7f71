"""Makes and reads Jinja's Context without running its Python code, which would take a fifth of a short chat's time."""

from jinja2 import nodes, runtime

cdef object Context = runtime.Context
cdef object EvalContext = nodes.EvalContext
cdef object missing = runtime.missing
cdef object allocate = object.__new__


def new_context(environment, dict variables not None, dict blocks not None, /):
    """What Context(environment, variables, None, blocks) gives, in an environment that does not escape HTML."""
    evaluation = allocate(EvalContext)
    evaluation.environment = environment
    evaluation.autoescape = False
    evaluation.volatile = False
    context = allocate(Context)
    context.parent = variables
    context.vars = {}
    context.environment = environment
    context.eval_ctx = evaluation
    context.exported_vars = set()
    context.name = None
    context.globals_keys = set()
    context.blocks = {name: [block] for name, block in blocks.items()}
    return context


def resolve(context, name, /):
    """What context.resolve_or_missing(name) gives."""
    cdef dict assigned = context.vars
    return assigned[name] if name in assigned else (<dict?>context.parent).get(name, missing)
