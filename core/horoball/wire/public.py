"""Schemas and arrays as the bytes that phones download. A download is named by the digest of its bytes."""

import hashlib
from dataclasses import asdict
from itertools import chain
from typing import TypeVar

import numpy as np
from google.protobuf.message import DecodeError, Message

from horoball import limits
from horoball.arrays import Arrays
from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.v1 import public_pb2 as pb

AnyMessage = TypeVar("AnyMessage", bound=Message)
_TYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("float32", "float64", "int32", "int64", "uint8", "bool")
}


def digest_of(content: bytes) -> bytes:
    """Return the SHA-256 digest that names a download."""
    return hashlib.sha256(content).digest()


def parse(kind: type[AnyMessage], content: bytes) -> AnyMessage:
    """Parse untrusted bytes as a protobuf message of this kind, or raise InvalidError."""
    try:
        return kind.FromString(content)
    except DecodeError:
        raise InvalidError("MALFORMED_MESSAGE", f"These bytes are not a {kind.__name__} message.") from None


def encode_schema(schema: Schema) -> bytes:
    """Serialise a schema as the bytes that phones download."""
    taxonomy = schema.taxonomy
    return pb.Schema(
        category_ids=taxonomy.ids,
        category_names=taxonomy.names,
        parents=taxonomy.parents.tolist(),
        stated_parents=None if taxonomy.stated_parents is None else taxonomy.stated_parents.tolist(),
        flagged=np.flatnonzero(taxonomy.flagged).tolist(),
        attributes=[pb.Schema.Attribute(**asdict(attribute)) for attribute in schema.attributes],
    ).SerializeToString()


def decode_schema(content: bytes) -> Schema:
    """Parse a downloaded schema, or raise InvalidError if it is malformed or beyond the limits."""
    message = parse(pb.Schema, content)
    attribute_texts = (text for stated in message.attributes for text in (stated.name, *stated.values))
    texts = chain(message.category_ids, message.category_names, attribute_texts)
    if max(map(len, texts), default=0) > limits.MAX_NAME_CHARACTERS:
        raise InvalidError("BAD_TAXONOMY", f"A name has more than {limits.MAX_NAME_CHARACTERS} characters.")
    taxonomy = Taxonomy(
        ids=tuple(message.category_ids),
        names=tuple(message.category_names),
        parents=np.array(message.parents, np.int64),
        stated_parents=np.array(message.stated_parents, np.int64) if message.stated_parents else None,
        flagged=np.isin(np.arange(len(message.category_ids)), message.flagged),
    )
    attributes = (
        Attribute(stated.name, tuple(stated.values), stated.sensitive) for stated in message.attributes
    )
    return Schema(taxonomy, tuple(attributes))


def encode_arrays(arrays: Arrays) -> bytes:
    """Serialise named arrays, such as a model or a round's public inputs. Equal arrays get equal bytes."""
    message = pb.ArraySet()
    for name, array in sorted(arrays.items()):
        data = array.astype(_TYPES[array.dtype.name], copy=False).tobytes()
        message.arrays.add(name=name, type=array.dtype.name, shape=array.shape, data=data)
    return message.SerializeToString()


def decode_arrays(content: bytes) -> Arrays:
    """Parse downloaded bytes into named, read-only arrays, or raise InvalidError."""
    arrays = parse(pb.ArraySet, content).arrays
    if len(arrays) > limits.MAX_ARRAYS:
        raise InvalidError("BAD_PUBLIC_INPUTS", f"There are more than {limits.MAX_ARRAYS} arrays.")
    try:
        return {
            array.name: np.frombuffer(array.data, _TYPES[array.type]).reshape(tuple(array.shape))
            for array in arrays
        }
    except (KeyError, ValueError):
        raise InvalidError("BAD_PUBLIC_INPUTS", "An array's type or shape does not fit its data.") from None
