"""The exceptions that Limber raises. A Session still works after any of them."""


class Error(Exception):
    """The base of the others."""


class CompileError(Error):
    """The model cannot be read or compiled."""


class LoadError(Error):
    """The .vmb file is missing, damaged, or not for this version or processor."""


class InputError(Error, ValueError):
    """An input or output buffer does not suit the model, or a value in the data is invalid."""


class OutOfMemoryError(Error, MemoryError):
    """The run needs more than the session's memory limit, or than the system gives."""


class DeadlineError(Error, TimeoutError):
    """The run's timeout has passed."""


class CancelledError(Error):
    """The run's `cancel` event was set."""
