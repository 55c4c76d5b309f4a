"""A private certificate authority for each server, and the TLS certificate that it signs."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from horoball.errors import InvalidError
from horoball.files import write_secret

AUTHORITY_FILE = "authority.pem"
"""The authority's key and certificate. Needed only to issue."""
TLS_FILE = "tls.pem"
"""The server's key, then its certificate chain. One file, so that both are replaced at once."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")
AUTHORITY_LIFETIME = timedelta(days=20 * 365)
"""Apps pin the authority, so it must outlive them."""
CERTIFICATE_LIFETIME = timedelta(days=397)


def create_authority(folder: Path, name: str) -> str:
    """Make an authority, and return its certificate for clients to trust."""
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(_name(name), key, AUTHORITY_LIFETIME)
        .issuer_name(_name(name))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    _write(folder / AUTHORITY_FILE, key, certificate)
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def issue_certificate(folder: Path, hosts: Iterable[str]) -> None:
    """Give the server a new key and a certificate for these hosts and for loopback."""
    stored = (folder / AUTHORITY_FILE).read_bytes()
    authority_key = serialization.load_pem_private_key(stored, password=None)
    assert isinstance(authority_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    names = [_host(host) for host in dict.fromkeys((*hosts, *LOOPBACK))]
    certificate = (
        _draft(_name("Horoball server"), key, CERTIFICATE_LIFETIME)
        .issuer_name(x509.load_pem_x509_certificate(stored).subject)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(authority_key, hashes.SHA256())
    )
    _write(folder / TLS_FILE, key, certificate)


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # For phones whose clocks are behind.
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + lifetime)
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if host.isascii() and host.replace("-", "").replace(".", "").isalnum():
            return x509.DNSName(host)
        raise InvalidError("BAD_HOST", f"{host!r} is neither a host name nor an IP address.") from None


def _write(path: Path, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> None:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_secret(path, private + certificate.public_bytes(pem))
