"""A server's TLS certificate, which its own private authority issues or its operator supplies."""

import ssl
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from horoball.errors import InvalidError, RefusedError
from horoball.files import replacing, write_secret
from horoball.wire.channel import Endpoint
from horoball_server.runtime.hosts import LOOPBACK, parse_host
from horoball_server.runtime.settings import TLS_FILE

AUTHORITY_FILE = "authority.pem"
"""The file with the key and certificate of a server's own authority. It is needed only to issue certificates."""
AUTHORITY_LIFETIME = timedelta(days=20 * 365)
"""How long a server's own authority is valid. Apps pin the authority, so it must outlive them."""
CERTIFICATE_LIFETIME = timedelta(days=397)
RENEWAL_TIME = timedelta(days=14)
"""How long before its certificate expires a server renews it, or warns if the operator supplied it.

Public authorities' clients usually renew 30 days ahead, so a certificate that one of them manages brings no warning.
"""
TRIAL_SECONDS = 10
"""The deadline of the trial call that shows whether gRPC accepts a supplied certificate."""


def create_authority(folder: Path, name: str) -> str:
    """Make a certificate authority in a server's folder, and return its certificate in PEM for clients to trust."""
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(_name(name), key, AUTHORITY_LIFETIME)
        .issuer_name(_name(name))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_usage(is_authority=True), critical=True)
        .sign(key, hashes.SHA256())
    )
    _write(folder / AUTHORITY_FILE, key, certificate)
    return authority_of(folder)


def authority_of(folder: Path) -> str:
    """Return the certificate of the authority in a server's folder, in PEM."""
    return _pem(_read(folder / AUTHORITY_FILE))


def issue_certificate(folder: Path, hosts: Iterable[str]) -> None:
    """Give a server a new TLS key, and a certificate from its own authority for these hosts and for loopback."""
    stored = (folder / AUTHORITY_FILE).read_bytes()
    authority_key = serialization.load_pem_private_key(stored, password=None)
    assert isinstance(authority_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    names = [_alternative_name(host) for host in dict.fromkeys((*hosts, *LOOPBACK))]
    certificate = (
        _draft(_name("Horoball server"), key, CERTIFICATE_LIFETIME)
        .issuer_name(x509.load_pem_x509_certificate(stored).subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_usage(is_authority=False), critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), critical=False
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    _write(folder / TLS_FILE, key, certificate)


def renew(folder: Path, hosts: Iterable[str]) -> None:
    """Replace a server's certificate if it is about to expire or is not yet valid.

    Raise CERTIFICATE_EXPIRING instead if the server's own authority did not issue the certificate.
    """
    certificate = _read(folder / TLS_FILE)
    starts = certificate.not_valid_before_utc
    ends = certificate.not_valid_after_utc
    now = datetime.now(UTC)
    if starts <= now < ends - RENEWAL_TIME:
        return
    authority = folder / AUTHORITY_FILE
    if not authority.exists() or _read(authority).subject != certificate.issuer:
        fault = f"is not valid before {starts:%Y-%m-%d}" if now < starts else f"expires on {ends:%Y-%m-%d}"
        raise RefusedError("CERTIFICATE_EXPIRING", f"The certificate {fault}. Supply a new one.")
    issue_certificate(folder, hosts)


def install(folder: Path, chain: Path, key: Path, endpoint: Endpoint) -> None:
    """Install a certificate that the operator supplies, provided that a client of `endpoint` would accept it."""
    with replacing(folder / TLS_FILE) as draft:
        write_secret(draft, key.read_bytes().strip() + b"\n" + chain.read_bytes())
        try:
            _shake_hands(draft, endpoint)
        except ssl.SSLCertVerificationError as error:
            message = f"Clients of {endpoint.address} would refuse {chain}: {error.verify_message}"
            raise InvalidError("UNTRUSTED_CERTIFICATE", message, field="certificate") from None
        except ssl.SSLError:
            message = f"{chain} and {key} are not a PEM certificate chain and its unencrypted key."
            raise InvalidError("BAD_CERTIFICATE", message, field="certificate") from None
        if not _grpc_accepts(draft.read_bytes(), endpoint):
            message = f"gRPC clients would refuse {chain}. Use a key that is RSA, or ECDSA on P-256 or P-384."
            raise InvalidError("BAD_CERTIFICATE", message, field="certificate")


def joined(trusted: str, more: Path) -> str:
    """Return the PEM certificates in `trusted` and in the file `more`, each once. Any key in the file is left out."""
    try:
        found = x509.load_pem_x509_certificates(trusted.encode())
        found += x509.load_pem_x509_certificates(more.read_bytes())
    except ValueError:
        raise InvalidError("BAD_CERTIFICATE", f"{more} holds no PEM certificate.") from None
    return "".join(map(_pem, dict.fromkeys(found)))


def _shake_hands(pem: Path, endpoint: Endpoint) -> None:
    """Run a TLS handshake in memory, which checks a certificate's key, chain, dates and host name at once."""
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(pem, password="")
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if endpoint.ca:
        trusting.load_verify_locations(cadata=endpoint.ca)
    else:
        trusting.load_default_certs()
    to_server = ssl.MemoryBIO()
    to_client = ssl.MemoryBIO()
    client = trusting.wrap_bio(to_client, to_server, server_hostname=_host_of(endpoint))
    server = serving.wrap_bio(to_server, to_client, server_side=True)
    for side in client, server, client, server:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()


def _grpc_accepts(pem: bytes, endpoint: Endpoint) -> bool:
    """Return whether a gRPC call over loopback works with this certificate. gRPC takes fewer keys than Python does."""
    options = ("grpc.ssl_target_name_override", _host_of(endpoint)), ("grpc.enable_http_proxy", 0)
    with ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool)
        try:
            port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(pem, pem)]))
            server.start()
            with grpc.secure_channel(f"127.0.0.1:{port}", endpoint.credentials(), options) as channel:
                call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/none/None")
                return call.future(b"", timeout=TRIAL_SECONDS).code() is grpc.StatusCode.UNIMPLEMENTED
        except RuntimeError:  # The server cannot load the key.
            return False
        finally:
            server.stop(None).wait()


def _host_of(endpoint: Endpoint) -> str:
    return endpoint.address.rpartition(":")[0].strip("[]")


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # Some phones' clocks are behind.
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _usage(*, is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    parsed = parse_host(host)
    return x509.DNSName(parsed) if isinstance(parsed, str) else x509.IPAddress(parsed)


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _read(path: Path) -> x509.Certificate:
    return x509.load_pem_x509_certificate(path.read_bytes())


def _write(path: Path, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> None:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_secret(path, private + certificate.public_bytes(pem))
