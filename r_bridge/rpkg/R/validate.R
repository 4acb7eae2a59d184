#' Validate a model in new subjects
#'
#' Measures discrimination and calibration without refitting: overall, and for each set of absent
#' modalities. Survival is judged at a horizon, allowing for censoring and competing risks.
#'
#' @inheritParams infer
#' @param x,y The new subjects, in the form used for the fit; with a formula, `x` holds both. They
#'   need only some of the responses.
#' @param horizon The time at which survival is judged, or a list of them by response. By default,
#'   about the median time of these rows' events.
#' @return A list that prints and plots. Its `table` has a row for each `response`, `pattern` and
#'   `measure`, with the `estimate`, `lower`, `upper`, `n` and `events`. `added_value` has the same
#'   for each `modality`: the measure with it, less that without. `calibration` and `decisions` hold
#'   the curves.
#' @examples
#' nhanes <- load_nhanes()
#' old <- seq_len(2000)
#' fit <- multidiscom(nhanes$x[old, ], nhanes$y[old, ], nhanes$modalities)
#' checked <- validate(fit, nhanes$x[-old, ], nhanes$y[-old, "hdl", drop = FALSE])
#' head(checked$table)
#' plot(checked)
#' @export
validate <- function(fit, x, y = NULL, horizon = NULL, level = 0.95, weights = NULL,
                     groups = NULL) {
  arguments <- cohort_to_python(fit, x, y, weights, groups)
  found <- call_library("validate", arguments, horizon = named_times(horizon), level = level)
  as_report(found, "multidiscom_validation")
}

named_times <- function(values) if (is.null(names(values))) values else as.list(values)

# New rows, which may lack some responses.
cohort_to_python <- function(fit, x, y, weights, groups, strata = NULL) {
  model <- model_to_python(fit)
  refuse_subtracted_offset(fit)
  absent <- NULL
  if (!is.null(x) && !is.null(fit$design)) {
    x <- as.data.frame(x, optional = TRUE)
    absent <- setdiff(intersect(all.vars(fit$design$terms[[2]]), fit$design$variables), names(x))
    x[absent] <- NA_real_
  }
  # Surv() warns of a status with no values.
  quietly <- if (length(absent) > 0) \(value) suppressWarnings(value, "simpleWarning") else identity
  data <- quietly(training_data(fit, x, y))
  arguments <- c(list(model = model), rows_to_python(data, weights, groups))
  arguments$strata <- per_row_to_python(strata, data, "strata")
  arguments
}

#' @rdname validate
#' @param type The curve: `"calibration"`, or `"decision"` for an event.
#' @param response A response, as in `table`. By default, the first that has such a curve.
#' @param main,xlab,ylab,col A title, axis labels and colours, in place of the figure's own.
#' @param ... Any other argument is an error.
#' @export
plot.multidiscom_validation <- function(x, type = "calibration", response = NULL, main = NULL,
                                        ..., xlab = NULL, ylab = NULL, col = NULL) {
  use_look(xlab, ylab, col)
  refuse_dots(...)
  type <- one_of(type, c("calibration", "decision"), "type")
  curves <- lapply(x[c("calibration", "decisions")], \(t) table_to_python(as_table(t, "x", "V")))
  content <- call_library("plot.risks:validation", curves, kind = type, response = response)
  draw(content, if (type == "decision") draw_decisions else draw_calibration, main)
}
