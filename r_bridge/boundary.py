"""The one function that R calls, through reticulate or rpy2."""

import re
import warnings
from typing import Any

from multidiscom import exceptions
from r_bridge import operations, wire
from r_bridge.wording import in_r


def _condition(problem: BaseException, kind: str) -> dict[str, Any]:
    """Describe an R condition: an InputError gets the class multidiscom_input_error."""
    ours = [
        cls.__name__
        for cls in type(problem).__mro__
        if cls.__module__ == exceptions.__name__ and cls is not exceptions.MultiDISCOMWarning
    ]
    classes = ["multidiscom" + re.sub("([A-Z])", r"_\1", name).lower() for name in ours]
    label = "" if kind == "warning" else f"{type(problem).__name__}: "
    message = in_r(str(problem)) if ours else f"{label}{problem}"
    return {"message": message, "classes": [*classes, f"multidiscom_{kind}", kind]}


def call(operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run a function of `r_bridge.operations` and return its value, warnings and error.

    Nothing is raised: rpy2 would hand R a silent NULL, and reticulate a traceback.
    """
    value, error = wire.encode(None), None
    with warnings.catch_warnings(record=True) as caught:
        # An R user can do nothing about what Python's libraries will change.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.simplefilter("always", exceptions.MultiDISCOMWarning)
        try:
            value = wire.encode(getattr(operations, operation)(**wire.decode(arguments)))
        except KeyboardInterrupt:
            error = {"message": "Interrupted.", "classes": ["interrupt"]}
        except Exception as problem:
            error = _condition(problem, "error")
    distinct = {str(w.message): w.message for w in caught if isinstance(w.message, Warning)}
    raised = [_condition(message, "warning") for message in distinct.values()]
    return {"value": value, "warnings": wire.encode(raised), "error": wire.encode(error)}
