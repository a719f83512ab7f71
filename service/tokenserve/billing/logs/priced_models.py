"""Which model of which seller a call is priced as."""

from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.pricing.list_prices import usual_seller
from tokenserve.billing.resolver import Resolver
from tokenserve.catalog import published
from tokenserve.catalog.model_names import CLOUDS, is_maker, parse_name, seller_named

# A request's name has the region or the route that these sellers charge for, and their replies leave it out.
PRICED_AS_ASKED = ("aws", "openrouter")


def priced_as(resolver: Resolver, asked: str | None, served: str | None, logged_seller: str | None) -> ModelIdentity:
    """The reply's name is the more exact, but the request's may have the seller or the operator's own price."""
    names = [name for name in (asked, served) if name]
    if seller_named(logged_seller or "") == "openrouter":
        names = list(map(_on_openrouter, names))
    identities = list(map(resolver.identity, names))
    # A log says "openai" of anything that speaks OpenAI's protocol.
    logged_seller = None if logged_seller and is_maker(logged_seller) else logged_seller
    seller = identities[0].parsed.seller or seller_named(logged_seller or "")
    if logged_seller == "ollama":  # It runs a model under any name that its user gives it, even gpt-4o.
        seller = logged_seller
    if seller:
        identities = [identity.sold_by(seller, logged_seller) for identity in identities]
    elif not logged_seller:
        identities = [_with_usual_seller(resolver, identity) for identity in identities]
    if not (resolver.prices.own(identities[0]) or seller in PRICED_AS_ASKED):
        identities.reverse()
    return next(filter(resolver.prices.has_price, identities), identities[0])


def _on_openrouter(name: str) -> str:
    """There, a prefix such as deepseek/ names the maker, although it is a seller's name too."""
    return name if parse_name(name).seller in (None, "openrouter", *CLOUDS) else f"openrouter/{name}"


def _with_usual_seller(resolver: Resolver, identity: ModelIdentity) -> ModelIdentity:
    """A model that we have the vocabulary of may be one that the user runs, and so is given no seller."""
    name = identity.asked_as
    if identity.seller or published.find(name) or resolver.registry.has_own_name(name):
        return identity
    return identity.sold_by(seller) if (seller := usual_seller(identity.name)) else identity
