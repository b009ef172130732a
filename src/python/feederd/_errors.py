"""The exceptions of the package."""

import builtins


class Error(Exception):
    """Base of every error. `code` is the protocol's name for the cause, such as "not_found"."""

    def __init__(self, message: str, code: str = "invalid") -> None:
        super().__init__(message)
        self.code = code


class TimeoutError(Error, builtins.TimeoutError):
    """No daemon answered within the timeout."""


class DataChanged(Error):
    """A state or a fingerprint belongs to other data than the daemon serves."""


def timed_out(endpoints: str, timeout_seconds: float) -> TimeoutError:
    return TimeoutError(
        f"no answer from feederd at {endpoints} for {timeout_seconds:g} s; start it, or check the"
        " endpoint (FEEDERD_ENDPOINT) and the socket's permissions",
        "timeout",
    )


def with_prefix(error: Error, prefix: str) -> Error:
    """An error of the same class and code, whose message starts with the prefix."""
    return type(error)(f"{prefix}{error}", error.code)


def stream_closed() -> Error:
    return Error("the stream is closed")
