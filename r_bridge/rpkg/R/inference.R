#' Confidence intervals and tests
#'
#' Estimates every coefficient without shrinkage, with a standard error that accounts for the
#' missing blocks and the selection. Where the data cannot support a number, it is `NA`, `reason`
#' says why, and there is one warning.
#'
#' @param fit A fit from [multidiscom()] or [cv.multidiscom()].
#' @param x,y The data, in the form used for the fit; with a formula, `x` holds both. By default,
#'   the data kept in the fit, with its weights and groups. Other data need them given again.
#' @param level The intervals' coverage.
#' @param predictors Names or positions of the only columns of `x` to report. Also names of
#'   modalities, of coefficients, or of a formula's terms.
#' @param weights Row weights.
#' @param groups Labels of rows that are not independent, such as one subject's visits.
#' @param strata Labels of a survey's strata, in which `groups` are the sampling units.
#' @param ... `progress`; `horizon`, the time by which a survival response's risk is read; and
#'   `adjust = "covariates"` for a screen, in which each predictor has its own regression, on itself
#'   and the fit's covariates, with their curves if the fit is curved. A screen has no `effect`, and
#'   `plot(type = "volcano")` draws it.
#' @return A data frame with a row for each predictor and response: `estimate`, `std_error`,
#'   `lower`, `upper`, `p_value`, the Benjamini-Hochberg `q_value`, the `method`, `reason`, the
#'   number `n` of rows behind the estimate, and who is `left_out`.
#'   [plot()] draws it as a forest plot. If not all responses are continuous, it also has the
#'   `scale` of the estimate, and in `effect`, `effect_lower` and `effect_upper` the average
#'   difference in a risk or a mean that `measure` names. That is over all the subjects, and moves
#'   a formula's variable in all its terms. A product or basis column has no `effect`, and a
#'   variable with no column of its own gets a row with only an `effect`. Last come the `events`;
#'   the odds, hazard or rate `ratio`, with `ratio_lower` and `ratio_upper`; and `ph_p_value`, which
#'   is small if a hazard ratio changes over time.
#' @seealso [confint.multidiscom()], [joint_test()]
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$tables, nhanes$y)
#' infer(fit, predictors = "dxa")
#' @export
infer <- function(fit, x = NULL, y = NULL, level = 0.95, predictors = NULL, ..., weights = NULL,
                  groups = NULL, strata = NULL) {
  arguments <- fit_and_data(fit, x, y, weights, groups, strata)
  predictors <- chosen_predictors(fit, predictors)
  effects <- call_library("infer", arguments, level = level, predictors = predictors, ...)
  classes <- c("multidiscom_inference", class(effects))
  structure(with_r_names(effects, fit), class = classes, wholes = wholes_of(fit))
}

effects_to_python <- function(effects, fit) {
  if (!is.data.frame(effects)) abort("effects must be the result of infer().")
  table <- as.data.frame(effects)
  table$predictor <- translated(table$predictor, fit$python_names)
  node <- table_to_python(as_table(table, "effects", "V"))
  node$methods <- texts(attr(effects, "methods"))
  node
}

chosen_predictors <- function(fit, predictors) {
  if (is_text(predictors)) predictors <- python_names(fit, as.character(predictors))
  chosen_columns(predictors, fit$inputs, "predictors")
}

#' One test of several effects
#'
#' Tests that a factor, a term, a modality, or one predictor across the responses has no effect.
#'
#' @inheritParams infer
#' @param predictors What to test: names of columns, factors, terms or modalities.
#' @param responses Names or positions of the responses. By default, all.
#' @return A data frame of one row: the F `statistic`, its `df` and `df_denominator`, `p_value`, and
#'   the `reason` if there is no test.
#' @examples
#' nhanes <- load_nhanes()
#' joint_test(multidiscom(nhanes$tables, nhanes$y), "metals", "hdl")
#' @export
joint_test <- function(fit, predictors, responses = NULL, ..., x = NULL, y = NULL, weights = NULL,
                       groups = NULL, strata = NULL) {
  call_library(
    "inference.joint:joint_test", fit_and_data(fit, x, y, weights, groups, strata),
    predictors = chosen_predictors(fit, predictors),
    responses = chosen_columns(responses, fit$responses, "responses"), ...
  )
}

#' How often each term is selected
#'
#' Refits on random halves of the rows, halving every missing pattern, and counts how often each
#' coefficient and each edge of the residual network is selected.
#'
#' @inheritParams infer
#' @param n_resamples The number of halves. They follow [set.seed()].
#' @param ... `max_false`, the number of a response's stable predictors that may be noise, 1 by
#'   default; `n_jobs`, `random_state` and `progress`.
#' @return A list: the data frames `coefficients` and `edges`, each with the `frequency` and whether
#'   the fit itself `selected` the term, and `n_resamples`. A predictor is `stable` if its
#'   `top_frequency`, among a half's few strongest, is at least 0.9. `false_bound` bounds the
#'   expected number of a response's stable predictors that are noise.
#' @examples
#' nhanes <- load_nhanes()
#' stability_selection(multidiscom(nhanes$tables, nhanes$y), n_resamples = 10)$edges
#' @export
stability_selection <- function(fit, x = NULL, y = NULL, n_resamples = 100, ..., weights = NULL,
                                groups = NULL) {
  settings <- to_python(with_seed(list(n_resamples = n_resamples, ...)))
  arguments <- c(fit_and_data(fit, x, y, weights, groups), settings)
  with_r_names(call_library("stability_selection", arguments), fit)
}

#' What each modality is worth
#'
#' The held-out \eqn{R^2}{R-squared} that is lost without each modality, for each response, among
#' the subjects who have that modality.
#'
#' @inheritParams infer
#' @param nfolds The number of folds, 5 by default. They follow [set.seed()].
#' @param ... `n_jobs`, `random_state` and `progress`.
#' @return A data frame with a row for each `modality` and `response`: the `n` subjects with both,
#'   `r2_with`, `r2_without`, their difference `r2_loss`, and its `std_error`. If not all responses
#'   are continuous, the columns that start with `score` give the same for each one's `measure`.
#' @examples
#' nhanes <- load_nhanes()
#' modality_value(multidiscom(nhanes$tables, nhanes$y["hdl"]), nfolds = 3)
#' @export
modality_value <- function(fit, x = NULL, y = NULL, ..., nfolds = NULL, weights = NULL,
                           groups = NULL) {
  settings <- to_python(tuning_settings(nfolds, ...))
  call_library("modality_value", c(fit_and_data(fit, x, y, weights, groups), settings))
}

fit_and_data <- function(fit, x, y, weights, groups, strata = NULL, asked = list()) {
  model <- model_to_python(fit)
  data <- training_data(fit, x, y)
  arguments <- c(list(model = model), rows_to_python(data, weights, groups))
  arguments$strata <- per_row_to_python(strata, data, "strata")
  require_groups(fit, arguments$groups)
  arguments$X <- design_to_python(fit, data, arguments, asked)
  arguments
}

require_groups <- function(fit, groups) {
  if (isTRUE(fit[["grouped"]]) && is.null(groups)) {
    abort("The model was fitted with groups, so pass the groups again.")
  }
}
