"""The methods of tokenserve.v1.Tokenizer: the messages, the schema and the operation of each."""

from typing import Any

from pydantic import BaseModel

from tokenserve.billing.estimates import EstimateOptions
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages
from tokenserve.serving.operations import estimates, model_info, requests, streams, texts, tokens
from tokenserve.serving.operations.context import Operation

SERVICE_NAME = "tokenserve.v1.Tokenizer"


class Method:
    def __init__(self, name: str, schema: type[BaseModel], operation: Operation, messages_of: str = "") -> None:
        self.route = f"/{SERVICE_NAME}/{name}"
        self.path, self.schema, self.operation = self.route.encode(), schema, operation
        self.request_type: Any = getattr(messages, f"{messages_of or name}Request")
        self.response_type: Any = getattr(messages, f"{messages_of or name}Response")
        names = {field.number: field.name for field in self.request_type.DESCRIPTOR.fields}
        self.starts_with_text = (names.get(1), names.get(2)) == ("model", "text")


COUNT = Method("Count", requests.CountRequest, tokens.count)
UNARY = [
    Method("Encode", requests.EncodeRequest, tokens.encode),
    Method("EncodeBatch", requests.EncodeBatchRequest, tokens.encode_batch),
    COUNT,
    Method("CountBatch", requests.CountBatchRequest, tokens.count_batch),
    Method("Decode", requests.DecodeRequest, tokens.decode),
    Method("DecodeBatch", requests.DecodeBatchRequest, tokens.decode_batch),
    Method("Lookup", requests.LookupRequest, tokens.lookup),
    Method("Truncate", requests.TruncateRequest, texts.truncate),
    Method("Chunk", requests.ChunkRequest, texts.chunk),
    Method("Estimate", EstimateOptions, estimates.estimate),
    Method("ListModels", requests.NoFields, model_info.list_models),
]
DECODE_STREAM = Method("DecodeStream", requests.DecodeRequest, streams.decode_more, messages_of="Decode")
