"""The package's exceptions."""


class Error(RuntimeError):
    """Any failure. A communicator that raises one, other than an ArgumentError, has failed.

    The attributes then say what is at fault, as struct tutti_failure does. `fault` is "rank",
    "pair", "link", "path" or "unknown". Those that do not apply are None.
    """

    fault: str | None = None
    rank: int | None = None
    peer: int | None = None
    host: str | None = None
    peer_host: str | None = None
    device: str | None = None
    peer_device: str | None = None


class ArgumentError(Error, ValueError):
    """A refused argument, which has changed nothing."""


class AlgorithmError(Error, ValueError):
    """An algorithm that fails verification."""
