"""The error that a user can fix."""


class InputError(ValueError):
    """Bad input. The command line prints the message alone and exits with status 2."""
