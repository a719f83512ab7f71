"""What a user can say of how logs are read and priced."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from tokenserve.base.validation_errors import first_problem
from tokenserve.billing.counting.apis.detection import Api
from tokenserve.billing.estimates import Tokens

# The model of a call that neither the log nor the options name. Another line may yet name it, or repeat the call.
UNNAMED = "(no model)"


# It is no pydantic model, since a model's attributes are slow to read, and these are read for every line.
@dataclass(frozen=True, slots=True)
class BillOptions:
    by: Annotated[tuple[str, ...], Field(min_length=1)] = ("model",)
    since: date | None = None
    until: date | None = None

    log_format: str | None = None
    # Dotted paths to where a user's own log has these.
    usage_field: str | None = None
    request_field: str | None = None
    time_field: str | None = None
    date_format: str | None = None
    charset: str | None = None

    model: str | None = None  # What the requests were sent to, whatever the log says.
    as_model: str | None = None  # What to price them on instead.
    api: Api | None = None
    output_tokens: Tokens | None = None
    tier: str | None = None
    at: date | None = None

    @classmethod
    def checked(cls, **given: Any) -> "BillOptions":
        try:
            return TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            raise first_problem(error, given) from None

    def includes(self, day: date) -> bool:
        return (self.since or day) <= day <= (self.until or day)
