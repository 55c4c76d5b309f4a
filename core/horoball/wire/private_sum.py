"""The private sum's terms, reports and keys as protobuf messages."""

from dataclasses import asdict, fields
from functools import lru_cache

from horoball.errors import InvalidError
from horoball.private_sum.field import ELEMENT_BYTES, PRIME, from_bytes
from horoball.private_sum.proof import Layout
from horoball.private_sum.protocol import Report, VerifierShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SealedShare, SignedKey
from horoball.private_sum.terms import Terms
from horoball.v1 import private_sum_pb2 as pb


def terms_to_proto(terms: Terms) -> pb.Terms:
    return pb.Terms(**asdict(terms))


def terms_from_proto(message: pb.Terms) -> Terms:
    return Terms(**{field.name: getattr(message, field.name) for field in fields(Terms)})


def encode_terms(terms: Terms) -> bytes:
    """Serialise a round's terms, for storing."""
    return terms_to_proto(terms).SerializeToString()


@lru_cache(maxsize=16)
def decode_terms(content: bytes) -> Terms:
    """Parse a round's stored terms. The result is cached, since every report of the round needs it."""
    return terms_from_proto(pb.Terms.FromString(content))


def share_to_proto(share: SealedShare) -> pb.SealedShare:
    return pb.SealedShare(key_id=share.key_id, ciphertext=share.ciphertext)


def share_from_proto(message: pb.SealedShare) -> SealedShare:
    return SealedShare(message.key_id, message.ciphertext)


def report_to_proto(report: Report) -> pb.Report:
    message = pb.Report(
        id=report.id, terms_digest=report.terms_digest, helper_share=share_to_proto(report.helper_share)
    )
    # Set in place, since the constructor would copy the large share twice more.
    message.coordinator_share.key_id = report.coordinator_share.key_id
    message.coordinator_share.ciphertext = report.coordinator_share.ciphertext
    return message


def report_from_proto(message: pb.Report) -> Report:
    coordinator_share = share_from_proto(message.coordinator_share)
    helper_share = share_from_proto(message.helper_share)
    return Report(message.id, message.terms_digest, coordinator_share, helper_share)


def verifier_share_to_proto(share: VerifierShare) -> pb.VerifierShare:
    return pb.VerifierShare(
        point=share.point.to_bytes(ELEMENT_BYTES, "little"), evaluations=share.evaluations.tobytes()
    )


def verifier_share_from_proto(message: pb.VerifierShare, terms: Terms) -> VerifierShare:
    """Convert the helper's evaluations of a proof from their message, or refuse any that do not fit the terms."""
    point = int.from_bytes(message.point, "little")
    evaluations = message.evaluations
    if not (0 < point < PRIME and len(evaluations) == Layout(terms.length).evaluations_bytes):
        raise InvalidError("BAD_VERIFIER_SHARE", "Its point, or its number of evaluations, is out of range.")
    return VerifierShare(point, from_bytes(evaluations))


def rejection_to_proto(rejection: Rejection) -> pb.Rejection.ValueType:
    return pb.Rejection.Value(f"REJECTION_{rejection}")


def key_to_proto(key: SignedKey) -> pb.SignedKey:
    return pb.SignedKey(**asdict(key))


def key_from_proto(message: pb.SignedKey) -> SignedKey:
    return SignedKey(message.public_key, message.expires_at, message.signature)
