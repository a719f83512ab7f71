"""The definitions of all our services. `make proto` compiles the standard ones into descriptors.binpb.

They have a pool of their own. In protobuf's default pool, they would clash with those of grpcio's packages.
"""

from importlib.resources import files
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from tokenserve.serving.grpc.v1 import tokenizer_pb2


def _as_v1alpha(reflection: FileDescriptorProto) -> FileDescriptorProto:
    def moved(name: str) -> str:
        return name.replace("grpc.reflection.v1", "grpc.reflection.v1alpha")

    file = FileDescriptorProto.FromString(reflection.SerializeToString())
    file.name, file.package = file.name.replace(".proto", "_v1alpha.proto"), moved(file.package)
    for field in [field for message in file.message_type for field in message.field if field.type_name]:
        field.type_name = moved(field.type_name)
    for method in file.service[0].method:
        method.input_type, method.output_type = moved(method.input_type), moved(method.output_type)
    return file


_health, _reflection = FileDescriptorSet.FromString((files(__package__) / "descriptors.binpb").read_bytes()).file
_tokenizer = FileDescriptorProto.FromString(tokenizer_pb2.DESCRIPTOR.serialized_pb)
FILES = {file.name: file for file in (_tokenizer, _health, _reflection, _as_v1alpha(_reflection))}
POOL: Any = DescriptorPool()
for _file in FILES.values():
    POOL.Add(_file)


def message_type(name: str) -> Any:
    return GetMessageClass(POOL.FindMessageTypeByName(name))
