"""Hypothesis strategies for any protobuf message, that favour the values on which code tends to fail."""

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from hypothesis import strategies as st


def _integers(low, high):
    return st.sampled_from([low, high, 0, 1, 2, min(2**31, high)]) | st.integers(low, high)


_SCALARS = {
    Field.CPPTYPE_INT32: _integers(-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: _integers(-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: _integers(0, 2**32 - 1),
    Field.CPPTYPE_UINT64: _integers(0, 2**64 - 1),
    Field.CPPTYPE_ENUM: st.integers(0, 9),
    Field.CPPTYPE_BOOL: st.booleans(),
    Field.CPPTYPE_FLOAT: st.floats(width=32),
    Field.CPPTYPE_DOUBLE: st.floats(),
}
_AWKWARD = ["\0", " ", "²", "x" * 5_000, "rounds/" + "9" * 18, "%s{0}", "https://[", "Food > "]


def messages(descriptor, words, blobs):
    """A few fields are set at a time. `words` and `blobs` are text and bytes that mean something to the server."""
    text = st.sampled_from(words) | st.sampled_from(_AWKWARD) | st.text(max_size=8)

    def single(field):
        if field.message_type:
            return messages(field.message_type, words, blobs)
        if field.type == Field.TYPE_BYTES:
            return blobs
        return text if field.type == Field.TYPE_STRING else _SCALARS[field.cpp_type]

    def values(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return st.dictionaries(*map(single, field.message_type.fields), max_size=2)
        return st.lists(single(field), max_size=3) if field.is_repeated else single(field)

    kind = message_factory.GetMessageClass(descriptor)
    if not descriptor.fields:
        return st.builds(kind)
    some = st.one_of([st.tuples(st.just(field.name), values(field)) for field in descriptor.fields])
    return st.lists(some, min_size=1, max_size=3).map(lambda pairs: kind(**dict(pairs)))
