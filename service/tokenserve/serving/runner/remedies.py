"""What a server advises its callers, where the advice for Python callers would not do. Each protocol adds its own."""

from tokenserve import errors
from tokenserve.chat.images.image import NotFetched

LINK_REMEDY = "send the image itself as a data URL, or have the operator list its host with --allowed-media-domain"

SERVER_REMEDIES: errors.Remedies = {
    NotFetched: LINK_REMEDY,
    errors.ModelNotLoaded: lambda error: f"start the server with --vocabulary {error.vocabulary}",
    errors.ModelFailedToLoad: lambda error: f"{error.remedy or 'mend that'}, and reload or restart the server",
    errors.NoChatTemplate: "send text, or have the operator set chat_template",
    errors.UnknownModel: "GET /v1/models lists what is loaded",
    errors.UnlistedModel: "a new one needs an entry under [prices] in the server's config",
}
