"""Find the environments behind a set of trajectories, and learn the dynamics of each."""

from ._data import Forecast
from ._display import Progress, Report
from ._errors import DataError, DynaInferError, DynaInferWarning, SettingError
from ._estimator import DynaInfer, load
from ._version import __version__

__all__ = [
    "DataError",
    "DynaInfer",
    "DynaInferError",
    "DynaInferWarning",
    "Forecast",
    "Progress",
    "Report",
    "SettingError",
    "__version__",
    "load",
]
