"""The few fields of an ONNX file that the runtime reads, without the slow `import onnx`.

Protobuf keeps the fields that are not declared here, so a file can be written back whole.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# message: {field: (number in onnx.proto, type or message, repeated)}
_SCHEMA: dict[str, dict[str, tuple[int, Any, bool]]] = {
    "Model": {"graph": (7, "Graph", False), "metadata_props": (14, "Entry", True)},
    "Graph": {"initializer": (5, "Tensor", True)},
    "Tensor": {"name": (8, _Field.TYPE_STRING, False), "raw_data": (9, _Field.TYPE_BYTES, False)},
    "Entry": {"key": (1, _Field.TYPE_STRING, False), "value": (2, _Field.TYPE_STRING, False)},
}


def _message_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind, repeated) in fields.items():
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if isinstance(kind, str):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kind
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


OnnxModel = _message_class()
