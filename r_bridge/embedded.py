"""The rpy2 route: the R package's functions inside an R that Python embeds."""

import functools
from typing import TYPE_CHECKING, Any

from r_bridge.environment import R_PACKAGE, SetupError, require_rpy2

if TYPE_CHECKING:
    from rpy2.robjects import Environment

_ATTACH = """
function(root, transport) {
  options(multidiscom.transport = transport)
  code <- new.env(parent = getNamespace("stats"))
  code$.packageName <- "multidiscom" # so that S3 dispatch treats it as a namespace
  for (file in list.files(file.path(root, "R"), full.names = TRUE)) sys.source(file, code)
  namespace <- parseNamespaceFile(basename(root), dirname(root))
  exports <- intersect(namespace$exports, ls(code))
  package <- base::attach(mget(exports, code), name = "multidiscom", warn.conflicts = FALSE)
  for (i in seq_len(nrow(namespace$S3methods))) {
    entry <- namespace$S3methods[i, ] # generic, class, function, and the generic's package
    method <- code[[if (is.na(entry[3])) paste(entry[1], entry[2], sep = ".") else entry[3]]]
    tidier <- entry[1] %in% c("augment", "glance", "tidy")
    owner <- if (tidier) "generics" else entry[4]
    if (!is.na(owner) && !requireNamespace(owner, quietly = TRUE)) next
    home <- if (is.na(owner)) code else getNamespace(owner)
    if (tidier) package[[entry[1]]] <- home[[entry[1]]]
    registerS3method(entry[1], entry[2], method, home)
  }
  package
}
"""


def start_r() -> Any:
    """Start the embedded R and return ``rpy2.robjects``."""
    require_rpy2()
    try:
        from rpy2 import robjects
    except Exception as error:  # cffi raises its own class for a symbol that R lacks
        cause = str(error).partition("\n")[0]
        remedy = 'upgrade R, or run python -m pip install "rpy2==3.5.17".'
        raise SetupError(f"rpy2 cannot start this R ({cause}): {remedy}") from None
    return robjects


@functools.cache
def attach() -> "Environment":
    """Put the R package's functions on the search path of the R that rpy2 embeds.

    They are then available to ``rpy2.robjects.r(...)`` and to ``%%R`` notebook cells, and they
    run in this Python process. Neither reticulate nor the installed R package is needed.

    Returns
    -------
    rpy2.robjects.Environment
        The attached functions, by name.

    Raises
    ------
    SetupError
        If R or rpy2 is absent or too old.
    """
    robjects = start_r()
    from rpy2 import rinterface

    root = rinterface.StrSexpVector([str(R_PACKAGE)])
    return robjects.Environment(rinterface.evalr(_ATTACH)(root, _transport()))


# The cache keeps the function alive. R crashes if it calls one that Python has collected.
@functools.cache
def _transport() -> Any:
    from rpy2 import rinterface

    from r_bridge import boundary
    from r_bridge.rpy2_values import from_r, to_r

    def transport(operation: Any, arguments: Any) -> Any:
        return to_r(boundary.call(from_r(operation), from_r(arguments)))

    return rinterface.rternalize(transport)
