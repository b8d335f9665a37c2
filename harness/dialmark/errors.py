"""The error that users are meant to read."""


class InputError(Exception):
    """Bad usage or input. The message names the cause and the way out; the command exits with 2."""


def install_hint(extra: str) -> str:
    """How to get one of the optional extras."""
    return f'install the "{extra}" extra: pip install ".[{extra}]" in a dialmark checkout'
