"""What the SDK takes from the platform that it runs on. All the logic, and all the protobuf work, stay in the SDK."""

from dataclasses import dataclass, field

from horoball.private_sum.primitives import NATIVE, Primitives
from horoball_sdk.key_store import KeyStore
from horoball_sdk.store.storage import FileStorage, Storage
from horoball_sdk.sync.network import Network


@dataclass(frozen=True, kw_only=True)
class Host:
    """The network, cryptography and storage of a platform. Each part that is left out is a desktop's.

    Attributes:
        network: What carries a call to the coordinator. By default it is gRPC, from the `grpcio` package.
        primitives: AES-CTR, HPKE and Ed25519. By default they are the `cryptography` package's.
        storage: How the profile's file is opened, and what keeps a second sync out.
        key_store: Where the device credential is kept. By default it is in the profile's file, and is lost with it.
    """

    network: Network | None = None
    primitives: Primitives = NATIVE
    storage: Storage = field(default_factory=FileStorage)
    key_store: KeyStore | None = None
