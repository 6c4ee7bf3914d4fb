import pytest

from multikueue.model.names import is_dns_label, is_dns_subdomain


@pytest.mark.parametrize(
    ("text", "label", "subdomain"),
    [
        ("a", True, True),
        ("0-a", True, True),
        ("a" * 63, True, True),
        ("a" * 64, False, True),
        ("a.b", False, True),
        ("a" * 253, False, True),
        ("a" * 254, False, False),
        *((text, False, False) for text in ("", "A", "a-", "a..b", "a.-b", "a_b", "a\n", "é")),
    ],
)
def test_a_name_is_judged_as_kubernetes_judges_it(text, label, subdomain):
    assert (is_dns_label(text), is_dns_subdomain(text)) == (label, subdomain)
