#' Compare methods on your data
#'
#' Scores this package's estimators and their rivals on the same outer splits. Each method is tuned
#' inside each training set, and held-out rows keep their gaps. A method that cannot run is
#' reported, and the rest go on.
#'
#' @inheritParams multidiscom
#' @param methods The methods' names, such as `"Multi-DISCOM"`, `"Lasso"`, `"Imputed-Lasso"`,
#'   `"DISCOM"`, `"Imputed-MRCE"` and `"MBI"`. By default, those of [run_study()].
#' @param nfolds The number of outer folds, 5 by default. They follow [set.seed()].
#' @param groups Labels of rows that must share a fold.
#' @param ... `n_repeats`, `n_jobs`, `random_state` and `progress`.
#' @return A list that prints as a table: `summary` (held-out \eqn{R^2}{R-squared} and its standard
#'   error by method and response), `overall` (by method), `scores` (by split) and `failures`.
#' @examples
#' data <- simulate_data(modality_sizes = c(4, 4, 4), group_sizes = 40)
#' compare(data$x, data$y, data$modalities, methods = c("Multi-DISCOM", "Lasso"), n_repeats = 1)
#' @export
compare <- function(x, y, modalities = NULL, methods = NULL, ..., nfolds = NULL, groups = NULL,
                    id = NULL, transpose = FALSE) {
  settings <- tuning_settings(nfolds, modalities = modalities, methods = as_vector(methods), ...)
  arguments <- table_arguments(x, y, settings, groups, id, transpose)
  comparison <- call_python("compare", arguments = arguments)
  comparison$scores$split <- comparison$scores$split + 1L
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
