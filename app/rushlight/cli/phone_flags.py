"""The flags of Match phone."""

import click

from rushlight.chat.phone.policy import PHONE, PHONES
from rushlight.chat.policy import OWN, PhoneVersion, Policy

match_phone_flag = click.option(
    "--match-phone", is_flag=True, help="Prompt and sample as react-native-executorch."
)
phone_version_flag = click.option(
    "--phone-version",
    type=click.Choice(sorted(PHONES)),
    help=f"Match this release of react-native-executorch.  [default: {PHONE.version}]",
)


def chosen_policy(match_phone: bool, version: PhoneVersion | None) -> Policy:
    """A version turns Match phone on."""
    return PHONES[version or PHONE.version] if match_phone or version else OWN
