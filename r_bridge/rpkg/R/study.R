#' Compare methods on your data
#'
#' Scores your model, or this package's estimators, and their rivals on the same outer splits. Each
#' method is tuned inside each training set, and held-out rows keep their gaps. A method that cannot
#' run is reported, and the rest go on.
#'
#' @inheritParams multidiscom
#' @param x The predictors, as in [multidiscom()]. Or a fit, as in `compare(fit)`, which stands for
#'   `model` and the data, weights and groups kept in it.
#' @param methods The methods' names, such as `"Multi-DISCOM"`, `"Lasso"`, `"Mean-Lasso"`,
#'   `"Boosted-Trees"`, `"DISCOM"` and `"MBI"`. By default, the usual rivals of
#'   a model, or without one the methods of [run_study()].
#' @param model A fit. Its settings are fitted again to each training set, under the label
#'   `"Model"`. If it came from a formula, `x` holds the responses too.
#' @param family As in [censored()]. It replaces the model's. With neither, nor any factor or
#'   `Surv()`, a response of two numbers is scored as a number.
#' @param nfolds The number of outer folds, 5 by default. They follow [set.seed()].
#' @param groups Labels of rows that must share a fold.
#' @param ... `covariates`, `missing`, `n_repeats`, `n_jobs`, `random_state` and `progress`.
#' @return A list that prints as tables: `summary` (each response's held-out measure and its
#'   standard error, by method), `overall` (by method), `differences` (paired, from the first
#'   method), `scores` (by split), the held-out `predictions`, each response's own measure in
#'   `measures`, `failures` and `notes`. [plot()] draws the calibration of its held-out chances.
#' @examples
#' data <- simulate_data(modality_sizes = c(4, 4, 4), group_sizes = 40)
#' compare(data$x, data$y, data$modalities, methods = c("Multi-DISCOM", "Lasso"), n_repeats = 1)
#' compare(multidiscom(data$x, data$y), methods = "Mean-Ridge", n_repeats = 1)
#' @export
compare <- function(x, y = NULL, modalities = NULL, methods = NULL, ..., model = NULL,
                    family = NULL, nfolds = NULL, weights = NULL, groups = NULL, id = NULL,
                    transpose = FALSE) {
  settings <- tuning_settings(nfolds, modalities = modalities, methods = as_vector(methods), ...)
  if (inherits(x, "multidiscom")) {
    if (!is.null(y) || !is.null(model)) abort("Give a fit alone, or x and y with model = fit.")
    model <- x
    x <- NULL
  }
  if (is.null(model)) {
    data <- read_training_tables(x, y, id, transpose, settings)
  } else {
    given <- list(model = model_to_python(model))
    if (!is.null(id) || !isFALSE(transpose)) abort("id and transpose are taken from the model.")
    data <- training_data(model, x, y)
    if (!is.null(data$design)) settings <- formula_settings(settings, data)
    require_groups(model, groups %or% data$rows$groups)
  }
  settings$family <- family
  is_declared <- any(c("family", "families") %in% names(settings))
  if (is_declared || is.null(model)) settings <- with_families(settings, data)
  if (!is_declared && identical(settings[["families"]], "auto")) settings$families <- NULL
  arguments <- c(table_arguments(data, settings, weights, groups), if (!is.null(model)) given)
  comparison <- call_python("compare", arguments = arguments)
  for (name in c("scores", "predictions")) comparison[[name]]$split <- comparison[[name]]$split + 1L
  as_report(comparison, "multidiscom_comparison")
}

#' Simulate block-missing data
#'
#' The defaults are the paper's Example 1 at \eqn{\rho = -0.4}{rho = -0.4}: three modalities of 30
#' predictors, four responses, and four groups of 100 rows.
#'
#' @param ... The fields of Python's `multidiscom.study.Design`, with positions counted from 1.
#'   Among them: `modality_sizes`; `patterns`, a list of the modalities that each group has;
#'   `group_sizes`; `n_responses`; `covariance` (`"ar"`, `"exchangeable"` or `"factor"`);
#'   `coefficients` (`"shared"`, `"separate"` or `"weak"`); `noise`, `rho` and `error_df` for the
#'   errors; and `dropout_modality`, which goes missing where the first response is high.
#' @param seed The seed. By default it follows [set.seed()].
#' @return A list: training data `x` and `y`; complete `x_val`, `y_val`, `x_test` and `y_test`; each
#'   column's `modalities`; and the true `coef` (a row per predictor) and `precision`.
#' @examples
#' set.seed(1)
#' data <- simulate_data(modality_sizes = c(5, 5), patterns = list(1:2, 1, 2), rho = 0.5)
#' colMeans(is.na(data$x))
#' @export
simulate_data <- function(..., seed = NULL) {
  design <- named_settings(list(...))
  if (any(c(unlist(design$patterns), design$dropout_modality) < 1)) {
    abort("Modalities are counted from 1.")
  }
  if (!is.null(design$patterns)) design$patterns <- lapply(design$patterns, function(k) I(k - 1))
  if (!is.null(design$dropout_modality)) design$dropout_modality <- design$dropout_modality - 1
  for (name in c("modality_sizes", "effects")) design[[name]] <- as_vector(design[[name]])
  seed <- seed %or% new_seed()
  data <- call_python("simulate", design = to_python(design), seed = to_python(seed))
  data$modalities <- data$modalities + 1L
  data
}

#' Run the paper's simulation study
#'
#' Tables 3, 4 and 5 of Wang, Li and Liu (2024), with standard errors, beside the published figures.
#'
#' @param examples Any of 1, 2 and 3.
#' @param replicates The number of draws of each setting.
#' @param methods The methods' names, as in [compare()]. By default, all.
#' @param ... `seed` (by default it follows [set.seed()]), `tuning_set`, `n_jobs` and `progress`.
#' @return A list that prints as tables: `summary` has a row per setting and method, and `results` a
#'   row per replicate too.
#' @examples
#' run_study(3, replicates = 2, methods = c("Multi-DISCOM", "Lasso"), seed = 0)
#' @export
run_study <- function(examples = 1:3, replicates = 50, methods = NULL, ...) {
  settings <- list(examples = I(examples), replicates = replicates, ...)
  settings$methods <- as_vector(methods)
  study <- call_python("run_study", arguments = to_python(with_seed(settings, "seed")))
  study$results$replicate <- study$results$replicate + 1L
  as_report(study, "multidiscom_study")
}
