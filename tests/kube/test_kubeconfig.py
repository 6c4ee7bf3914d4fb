import pytest
import yaml

from multikueue.kube.access.kubeconfig import from_file, from_untrusted
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem

SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),  # what `>` writes in Windows PowerShell
}


@pytest.mark.parametrize("form", SAVED_AS)
async def test_a_kubeconfig_works_however_it_was_saved(bare_plane, maps, tmp_path, form):
    path = tmp_path / "kubeconfig"
    path.write_bytes(SAVED_AS[form](bare_plane.kubeconfig.read_text()))
    for kubeconfig in (from_file(path), from_untrusted("Secret", path.read_bytes())):
        async with KubeClient(kubeconfig) as client:
            assert await client.items(maps.path) == []


@pytest.mark.parametrize(
    ("section", "field", "value"),
    [
        ("user", "exec", {"command": "true"}),
        ("user", "tokenFile", "token"),
        ("user", "client-key", "key.pem"),
        ("user", "auth-provider", {"name": "oidc"}),
        ("cluster", "server", "http://hub.invalid"),
        ("cluster", "certificate-authority", "ca.crt"),
        ("cluster", "insecure-skip-tls-verify", True),
    ],
)
async def test_one_from_a_secret_may_only_hold_inline_credentials(
    bare_plane, section, field, value
):
    document = yaml.safe_load(bare_plane.kubeconfig.read_bytes())
    document[f"{section}s"][0][section][field] = value
    with pytest.raises(Problem, match=rf"{section}s\[0\].{section}.{field} .*is not allowed"):
        await from_untrusted("Secret", yaml.safe_dump(document).encode()).load()


@pytest.mark.parametrize("text", ["", "hunter2", "[hunter2]", "users:\n- token: 'hunter2", "a: 1"])
async def test_what_is_no_kubeconfig_is_named_and_never_quoted(tmp_path, text):
    path = tmp_path / "kubeconfig"
    path.write_text(text)
    for kubeconfig in (from_file(path), from_untrusted(str(path), text.encode())):
        with pytest.raises(Problem) as problem:
            await kubeconfig.load()
        named, found, rest = str(problem.value).partition(str(path))
        assert found and "hunter2" not in named + rest
