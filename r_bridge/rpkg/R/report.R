#' A report for a collaborator
#'
#' One self-contained HTML file, in the order of the TRIPOD checklist: the methods, who has what,
#' the model, its effects, its performance and its equations. It holds no subject's row.
#'
#' @inheritParams validate
#' @param x,y New subjects, as in [validate()]. By default the training rows, whose performance is
#'   then marked as apparent.
#' @param path The file.
#' @param title The page's heading.
#' @param strata A survey's, as in [infer()]. They serve the effects if these are the training rows.
#' @return The validation, invisibly.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$tables[1:2], nhanes$y["hdl"])
#' write_report(fit, path = tempfile(fileext = ".html"))
#' @export
write_report <- function(fit, x = NULL, y = NULL, path, horizon = NULL, title = NULL, level = 0.95,
                         weights = NULL, groups = NULL, strata = NULL) {
  arguments <- cohort_to_python(fit, x, y, weights, groups, strata)
  if (!is.null(fit[["data"]])) {
    design <- if (is.null(x)) list(weights = weights, groups = groups, strata = strata)
    effects <- do.call(infer, c(list(fit, level = level), design))
    arguments$effects <- effects_to_python(effects, fit)
  }
  found <- call_library(
    "write_report", arguments,
    path = path.expand(path), horizon = named_times(horizon), title = title, level = level
  )
  invisible(as_report(found, "multidiscom_validation"))
}
