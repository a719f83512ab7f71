from tokenserve.base.budget import Budget


def stopped_budget():
    """The budget of a request whose caller has left."""
    budget = Budget()
    budget.stop()
    return budget
