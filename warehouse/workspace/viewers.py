"""The users of the dashboard, and the lists of email addresses and domains that admit them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator


def _validate_entry(entry: str) -> str:
    if not entry.isascii() or not re.fullmatch(r"[^@\s*,;<>]*@[^@\s*,;<>]+", entry):
        raise ValueError(
            'Give each entry as one email address, or as a whole domain such as "@lab.example"'
        )
    return entry


def _wrap_single_entry(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


# Each entry is an email address, or `@` and a domain. A single entry needs no brackets.
AllowList = Annotated[
    list[Annotated[str, AfterValidator(_validate_entry)]], BeforeValidator(_wrap_single_entry)
]


@dataclass(frozen=True)
class Viewer:
    """A user of the dashboard. The default is an anonymous one, whom no list admits.

    Attributes:
        email: The verified address, or "" if there is none.
        is_domain_member: Whether the account belongs to the domain of `email`. A personal Google
            account that was registered with a work address does not.
        is_local: Whether the dashboard serves only this computer, without sign-in. Such a viewer
            sees every study.
    """

    email: str = ""
    is_domain_member: bool = False
    is_local: bool = False

    def is_listed(self, entries: Iterable[str]) -> bool:
        """Return whether a list has this viewer's address or domain, ignoring case.

        Args:
            entries: The entries of an `AllowList`. A non-ASCII address matches none, because
                lower-casing can turn it into another person's ASCII address.
        """
        local_part, _, domain = self.email.lower().partition("@")
        if not local_part or not self.email.isascii():
            return False
        names = {f"{local_part}@{domain}", *([f"@{domain}"] if self.is_domain_member else [])}
        return any(entry.lower() in names for entry in entries)
