"""Exceptions, which carry the command's messages."""


class DynaInferError(Exception):
    """Any failure that the program reports."""


class SettingError(DynaInferError, ValueError):
    """A setting is impossible, alone or for the data."""


class DataError(DynaInferError, ValueError):
    """The data cannot be read, or does not suit the model."""


class MissingFileError(DynaInferError, FileNotFoundError):
    """A file or a run is not there."""


class ExistingFileError(DynaInferError, FileExistsError):
    """Saving would replace a run, an input or a file of the user's."""


class NotFittedError(DynaInferError, ValueError, AttributeError):
    """Stands in for scikit-learn's where that is not installed."""


class DynaInferWarning(UserWarning):
    """A result should not be trusted as it stands."""


BY_KIND = {"setting": SettingError, "data": DataError, "missing": MissingFileError, "exists": ExistingFileError}


def not_fitted() -> Exception:
    message = "this DynaInfer is not fitted yet; call fit, or load a stored one"
    try:
        from sklearn import exceptions
    except ImportError:
        return NotFittedError(message)
    error: Exception = exceptions.NotFittedError(message)
    return error
