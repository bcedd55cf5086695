"""The OpenID Connect (OIDC) authorisation code flow, from the redirect to a verified identity."""

import os
import secrets
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from authlib.integrations.starlette_client import OAuth
from starlette.datastructures import URL, QueryParams
from starlette.requests import Request

from warehouse.workspace.settings import SECRET_VARIABLE, SignInSettings
from warehouse.workspace.viewers import Viewer

_GOOGLE_HOST = "accounts.google.com"
# These support `prompt=select_account`, though their discovery documents do not say so.
_HOSTS_WITH_ACCOUNT_CHOOSER = (_GOOGLE_HOST, "login.microsoftonline.com")
_MAX_PENDING_SIGN_INS = 1000


@dataclass(frozen=True)
class PendingSignIn:
    """A sign-in that has been sent to the provider. Each browser tab has its own.

    Attributes:
        return_url: The URL that the user asked for. It can be too long for a cookie.
        browser_token: A secret that the starting browser holds in a cookie. It stops another
            browser from completing the sign-in.
        oauth_session: Where Authlib stores the nonce and the code verifier.
    """

    return_url: str
    browser_token: str = field(default_factory=secrets.token_urlsafe)
    oauth_session: dict[str, Any] = field(default_factory=dict)


class OpenIdClient:
    """The dashboard's client at the identity provider.

    Args:
        settings: The provider and the client ID.
        redirect_uri: The URL to which the provider returns the browser.
    """

    def __init__(self, settings: SignInSettings, redirect_uri: str) -> None:
        self._settings = settings
        self._redirect_uri = redirect_uri
        self._pending: OrderedDict[str, PendingSignIn] = OrderedDict()
        self._client: Any = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=os.environ[SECRET_VARIABLE],
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256"},
        )

    async def start_sign_in(
        self, request: Request, pending: PendingSignIn, *, choose_account: bool
    ) -> URL:
        """Store a pending sign-in, and return the provider's URL, which has its `state`.

        Args:
            request: The browser's request.
            pending: The new sign-in.
            choose_account: Whether the provider must ask for an account, and not reuse its session.
        """
        options = {}
        if choose_account:
            metadata = await self._client.load_server_metadata()
            options["prompt"] = select_account_prompt(self._settings.issuer, metadata)
        redirect = await self._client.authorize_redirect(
            _attach_session(request, pending), self._redirect_uri, **options
        )
        location = redirect.headers["location"]
        self._pending[get_state(URL(location))] = pending
        if len(self._pending) > _MAX_PENDING_SIGN_INS:
            self._pending.popitem(last=False)
        return URL(location)

    def pop_pending(self, state: str, browser_token: str) -> PendingSignIn | None:
        """Remove and return a pending sign-in, or return None unless this browser started it.

        Args:
            state: The `state` parameter of the provider's callback.
            browser_token: The value of the browser's cookie for that `state`.
        """
        pending = self._pending.get(state)
        if pending and secrets.compare_digest(
            pending.browser_token.encode(), browser_token.encode()
        ):
            return self._pending.pop(state)
        return None

    async def fetch_claims(self, request: Request, pending: PendingSignIn) -> dict[str, Any]:
        """Exchange the callback's code for a validated ID token, and return the user's claims.

        Some providers, such as Okta and Authelia, give the email claims only at the UserInfo
        endpoint. Authlib checks that its response is about the ID token's subject.

        Args:
            request: The provider's callback.
            pending: The sign-in that it completes.
        """
        token = await self._client.authorize_access_token(_attach_session(request, pending))
        claims = dict(token["userinfo"])
        metadata = await self._client.load_server_metadata()
        required = {"email"} if self._settings.unverified_emails else {"email", "email_verified"}
        if not claims.keys() >= required and "userinfo_endpoint" in metadata:
            user_info = await self._client.userinfo(token=token)
            if "email" in user_info:  # The address and its verification must have one source.
                claims |= {name: user_info.get(name) for name in ("email", "email_verified")}
        return claims


def get_state(url: URL) -> str:
    """Return the `state` parameter of an authorisation request or of its callback.

    Args:
        url: The request's URL.
    """
    return QueryParams(url.query).get("state", "")


def select_account_prompt(issuer: str, metadata: Mapping[str, Any]) -> str:
    """Return the `prompt` that lets a user change account.

    A provider may reject `select_account`, whereas every provider supports `login`.

    Args:
        issuer: The provider's URL.
        metadata: The provider's discovery document.
    """
    is_advertised = "select_account" in metadata.get("prompt_values_supported", ())
    is_known = urlsplit(issuer).hostname in _HOSTS_WITH_ACCOUNT_CHOOSER
    return "select_account" if is_advertised or is_known else "login"


def identify_viewer(claims: Mapping[str, Any], settings: SignInSettings) -> Viewer:
    """Return the user that a provider's claims describe. An unverified address is anonymous.

    Google verifies the address of a personal account too, and such an account outlives its
    owner's membership. Only the `hd` claim shows that a domain manages the account.

    Args:
        claims: The result of `OpenIdClient.fetch_claims`.
        settings: The provider's settings.
    """
    # Amazon Cognito's UserInfo endpoint returns the flag as a string.
    is_verified = claims.get("email_verified") in (True, "true")
    email = claims.get("email")
    if not isinstance(email, str) or not (is_verified or settings.unverified_emails):
        return Viewer()
    is_google = urlsplit(settings.issuer).hostname == _GOOGLE_HOST
    is_managed = str(claims.get("hd")).lower() == email.lower().partition("@")[2]
    return Viewer(email, is_domain_member=is_managed or not is_google)


def _attach_session(request: Request, pending: PendingSignIn) -> Request:
    return Request({**request.scope, "session": pending.oauth_session}, request.receive)
