"""Which hosts a new server, a configured server and a certificate accept."""

import pytest
from cryptography import x509

from horoball_server.keys import certificates
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.settings import TLS_FILE, ServerSettings


@pytest.fixture
def certify(tmp_path):
    """A function that issues a certificate for one host, and returns the first name in it."""
    certificates.create_authority(tmp_path, "Own authority")

    def issue(host):
        certificates.issue_certificate(tmp_path, [host])
        certificate = x509.load_pem_x509_certificate((tmp_path / TLS_FILE).read_bytes())
        return str(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value[0].value)

    return issue


def configure(host):
    ServerSettings(listen="127.0.0.1:7443", hosts=[host], database="sqlite:///server.db").check()


@pytest.mark.parametrize(
    ("host", "listen", "address"),
    [
        ("localhost", "127.0.0.1:7", "127.0.0.1:7"),
        ("horoball.example.com", "[::]:7", "horoball.example.com:7"),
        ("192.0.2.1", "[::]:7", "192.0.2.1:7"),
        ("2001:db8::1", "[::]:7", "[2001:db8::1]:7"),
    ],
)
def test_a_name_or_an_ip_address_is_accepted_everywhere(certify, host, listen, address):
    configure(host)
    assert certify(host) == host
    assert addresses([host], 7) == (listen, address)


@pytest.mark.parametrize("host", ["0.0.0.0", "a..b", "-a.b", "300.1.1.1"])
def test_a_host_that_cannot_be_dialled_is_refused_only_to_a_new_server(certify, refused, host):
    configure(host)
    assert certify(host) == host
    with refused("BAD_HOST", field="hosts"):
        addresses([host], 7)


@pytest.mark.parametrize("host", ["", "a.b:7443", "https://a.b", "bücher.example"])
def test_what_is_no_host_is_refused_everywhere(certify, refused, host):
    for use in configure, certify, lambda host: addresses([host], 7):
        with refused("BAD_HOST", field="hosts"):
            use(host)
