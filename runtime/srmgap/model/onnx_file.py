"""The few fields of an ONNX file that the runtime reads, without the slow `import onnx`.

Protobuf keeps the fields that are not declared here, so a device with no onnx can change a
model's metadata.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
# message: {field: (number in onnx.proto, type or message, repeated)}
_SCHEMA: dict[str, dict[str, tuple[int, Any, bool]]] = {
    # Every field that our files have is declared, or it would be written last. OpenVINO tells
    # an ONNX file by its first few.
    "Model": {
        "ir_version": (1, _Field.TYPE_INT64, False),
        "producer_name": (2, _Field.TYPE_STRING, False),
        "graph": (7, _Field.TYPE_BYTES, False),
        "opset_import": (8, _Field.TYPE_BYTES, True),
        "metadata_props": (14, "Entry", True),
    },
    "Entry": {"key": (1, _Field.TYPE_STRING, False), "value": (2, _Field.TYPE_STRING, False)},
    "Graph": {"initializer": (5, "Tensor", True), "input": (11, "Value", True)},
    "Tensor": {"name": (8, _Field.TYPE_STRING, False), "raw_data": (9, _Field.TYPE_BYTES, False)},
    "Value": {"type": (2, "Type", False)},
    "Type": {"tensor_type": (1, "TensorType", False)},
    "TensorType": {"shape": (2, "Shape", False)},
    "Shape": {"dim": (1, "Dimension", True)},
    "Dimension": {"dim_value": (1, _Field.TYPE_INT64, False)},
}


def _message_classes(*wanted: str) -> list[Any]:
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
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in wanted]


OnnxModel, OnnxGraph = _message_classes("Model", "Graph")
