"""From a provider's claims and metadata to a viewer and a prompt."""

import pytest

from dashboard.shell.openid import identify_viewer, select_account_prompt
from warehouse.workspace.settings import SignInSettings

GOOGLE, OTHER_PROVIDER = "https://accounts.google.com", "https://id.example.org"


@pytest.mark.parametrize(
    ("issuer", "claims", "expected"),
    [
        (GOOGLE, {"hd": "Lab.example"}, True),
        (GOOGLE, {}, False),
        (GOOGLE, {"hd": "other.example"}, False),
        (GOOGLE, {"email": "guest@gmail.com"}, True),
        (OTHER_PROVIDER, {}, True),
        (OTHER_PROVIDER, {"email_verified": "true"}, True),
        (OTHER_PROVIDER, {"email_verified": "false"}, False),
        (OTHER_PROVIDER, {"email_verified": None}, False),
        (OTHER_PROVIDER, {"email": None}, False),
    ],
)
def test_a_domain_admits_only_verified_and_managed_accounts(issuer, claims, expected):
    settings = SignInSettings(
        issuer=issuer, client_id="1", allow=["@lab.example", "guest@gmail.com"]
    )
    claims = {"email": "ana@lab.example", "email_verified": True} | claims
    assert identify_viewer(claims, settings).is_listed(settings.allow) == expected


def test_select_account_is_requested_only_from_providers_that_support_it():
    advertised = {"prompt_values_supported": ["login", "select_account"]}
    assert select_account_prompt(GOOGLE, {}) == "select_account"
    assert select_account_prompt(OTHER_PROVIDER, advertised) == "select_account"
    assert select_account_prompt(OTHER_PROVIDER, {}) == "login"
