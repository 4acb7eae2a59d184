#' The mean or the risk at chosen values of a variable
#'
#' Sets everyone to each value in turn, averages the predictions of [infer()]'s regression, and
#' compares each value with the first. [plot()] draws the differences, as a dose-response curve.
#'
#' @inheritParams infer
#' @param variable The name of a column of `x`, or of a formula's variable, as `dose` is in
#'   `log(dose)`.
#' @param values Two or more values or levels, the reference first. By default, a factor's levels or
#'   both values of a number that has two.
#' @param by The name of a factor, or of a predictor with two values, whose subgroups are averaged
#'   apart. If no term has both it and `variable`, their products are added.
#' @param ... `level` and `horizon`, as in [infer()].
#' @return A data frame with a row for each response, subgroup and value: the `mean` and
#'   `reference_mean` of the `measure`, their `difference` and `ratio`, each with its interval, and
#'   `p_value`. With `by`, `p_subgroups` tests that the difference is the same in every subgroup,
#'   and `p_subgroups_ratio` that the ratio is.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$tables, nhanes$y["hdl"])
#' contrast(fit, "age", c(30, 50))
#' @export
contrast <- function(fit, variable, values = NULL, by = NULL, ..., x = NULL, y = NULL,
                     weights = NULL, groups = NULL, strata = NULL) {
  one_name(variable, "variable")
  if (!is.null(by)) one_name(by, "by")
  asked <- stats::setNames(list(values, NULL)[seq_along(c(variable, by))], c(variable, by))
  arguments <- fit_and_data(fit, x, y, weights, groups, strata, asked)
  refuse_subtracted_offset(fit)
  found <- call_library(
    "contrast", arguments,
    variable = variable, values = as_vector(values), by = by, ...
  )
  structure(found, class = c("multidiscom_contrast", class(found)))
}

#' An effect, if values are missing not at random
#'
#' Gives [infer()]'s estimates if one column's missing values lie above what the model expects.
#' [plot()] draws them against the shift.
#'
#' @inheritParams infer
#' @param predictor Whose effects to report, as in [infer()]'s `predictors`.
#' @param shifted The name of a response, or of a number that is one column of the design, such as
#'   `log(dose)`. A predictor can be shifted whatever the responses' families.
#' @param shifts Numbers, in that column's units or, for a response that has none, on the `scale`
#'   of its estimates, such as log odds.
#' @param ... `level`.
#' @return [infer()]'s rows for each `shift`. `tipping_shift` is the shift nearest to zero at which
#'   the interval starts or ceases to hold zero, or `NA` if none lies between zero and the shifts.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$tables, nhanes$y["hdl"])
#' sensitivity(fit, "bmi", "hdl", c(0, 5))
#' @export
sensitivity <- function(fit, predictor, shifted, shifts, ..., x = NULL, y = NULL, weights = NULL,
                        groups = NULL, strata = NULL) {
  one_name(shifted, "shifted")
  found <- call_library(
    "sensitivity", fit_and_data(fit, x, y, weights, groups, strata),
    predictor = chosen_predictors(fit, predictor), shifted = shifted,
    shifts = as_vector(shifts), ...
  )
  structure(with_r_names(found, fit), class = c("multidiscom_sensitivity", class(found)))
}

one_name <- function(value, role) {
  if (!is.character(value) || length(value) != 1) abort(sprintf("%s must be one name.", role))
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_contrast <- function(x, main = NULL, ..., xlab = NULL, ylab = NULL, col = NULL) {
  refuse_dots(...)
  use_look(xlab, ylab, col)
  table <- list(contrasts = effects_to_python(x, NULL))
  draw_curves(call_library("plot.answers:dose_response_table", table), main)
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_sensitivity <- function(x, main = NULL, ..., xlab = NULL, ylab = NULL,
                                         col = NULL) {
  refuse_dots(...)
  use_look(xlab, ylab, col)
  table <- list(effects = effects_to_python(x, NULL))
  draw_curves(call_library("plot.answers:sensitivity_table", table), main)
}
