from isobit._core import ErrorCode


class Error(Exception):
    """A failed call. The message names the file, node or input, and the rule that was broken."""

    __module__ = "isobit"

    def __init__(self, message: str, code: ErrorCode) -> None:
        # Unpickling calls the class with `args`, so they must hold both.
        super().__init__(message, code)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])
