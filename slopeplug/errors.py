"""Errors meant for the user: each names the file, station or time at fault, and the mend."""


class SlopeplugError(ValueError):
    """Anything the user can put right. The command line prints it without a traceback."""


class SiteError(SlopeplugError):
    """A site file, or a data file that it names, cannot be used."""


class PluginError(SlopeplugError):
    """A model, transform or reader is unknown, or its plugin is broken."""


class ModelError(SlopeplugError):
    """A model cannot be built, fitted, loaded or used on these data."""


def described(error: BaseException) -> str:
    """An error in words: its message if it was written for the user, and its type as well if not."""
    return str(error) if isinstance(error, SlopeplugError | OSError) else f"{type(error).__name__}: {error}"
