import ssl
import stat
from contextlib import suppress

import pytest

from multikueue.host.certificates import Authority, server_context
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.kube.access.kubeconfig import from_file
from multikueue.model.errors import Problem


def strict_client(authority, pair=None):
    context = ssl.create_default_context(cafile=authority.cert)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
    if pair:
        context.load_cert_chain(pair.cert, pair.key)
    return context


def handshake(client, server, host):
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = (
        client.wrap_bio(down, up, server_hostname=host),
        server.wrap_bio(up, down, server_side=True),
    )
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return [end.getpeercert() for end in ends]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "hub.example"])
def test_a_server_passes_strict_verification_for_each_of_its_hosts(tmp_path, host):
    authority = Authority(tmp_path)
    server = server_context(authority.issue_server("hub", ["127.0.0.1", "::1", "hub.example"]))
    seen, _ = handshake(strict_client(authority), server, host)
    assert seen["subject"] == ((("commonName", "hub"),),)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        handshake(strict_client(authority), server, "other.example")


def test_only_a_client_certificate_of_the_same_authority_is_let_in(tmp_path):
    ours, theirs = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    serving = ours.issue_server("server", ["localhost"])
    server = server_context(serving, client_ca=ours.cert)
    _, seen = handshake(strict_client(ours, ours.issue_client("friend")), server, "localhost")
    assert seen["subject"] == ((("commonName", "friend"),),)
    for pair in (None, serving, theirs.issue_client("stranger")):
        with pytest.raises(ssl.SSLError):
            handshake(strict_client(ours, pair), server, "localhost")


def test_an_authority_is_reused_and_its_keys_are_private(tmp_path):
    first = Authority(tmp_path / "pki")
    assert Authority(tmp_path / "pki").pem == first.pem
    assert mode(first.issue_client("c").key) == mode(tmp_path / "pki/ca.key") == 0o600
    assert mode(tmp_path / "pki") == 0o700


def test_a_damaged_authority_is_reported_and_not_replaced(tmp_path):
    pem = Authority(tmp_path).pem
    (tmp_path / "ca.key").write_text("damaged")
    with pytest.raises(Problem, match="cannot read the certificate authority"):
        Authority(tmp_path)
    assert (tmp_path / "ca.crt").read_bytes() == pem


async def test_a_kubeconfig_is_private_even_where_it_replaces_a_public_file(tmp_path):
    path, ca = tmp_path / "kubeconfig", Authority(tmp_path / "pki").pem
    path.touch(0o644)
    write_kubeconfig(path, name="hub", server="https://127.0.0.1:1", ca=ca, token="secret")
    kubeconfig = from_file(path)
    await kubeconfig.load()
    assert kubeconfig.cluster.server == "https://127.0.0.1:1"
    assert mode(path) == 0o600
