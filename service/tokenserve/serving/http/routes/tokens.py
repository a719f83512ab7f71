"""The native routes that take text or ids."""

from tokenserve.serving.http.body_route import BodyRoute
from tokenserve.serving.http.routes import replies
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import texts, tokens

router = Router(route_class=BodyRoute, responses=replies.ERRORS, tags=["Tokens"])

router.post("/v1/encode", response_model=replies.EncodeReply)(tokens.encode)
router.post("/v1/encode/batch", response_model=replies.EncodeBatchReply)(tokens.encode_batch)
router.post("/v1/count", response_model=replies.CountReply)(tokens.count)
router.post("/v1/count/batch", response_model=replies.CountBatchReply)(tokens.count_batch)
router.post("/v1/decode", response_model=replies.DecodeReply)(tokens.decode)
router.post("/v1/decode/batch", response_model=replies.DecodeBatchReply)(tokens.decode_batch)
router.post("/v1/lookup", response_model=replies.LookupReply)(tokens.lookup)
router.post("/v1/truncate", response_model=replies.TruncateReply)(texts.truncate)
router.post("/v1/chunk", response_model=replies.ChunkReply)(texts.chunk)
router.post("/v1/explain", response_model=replies.ExplainReply)(texts.explain)
