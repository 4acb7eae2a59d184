#' Sparse multi-response regression on block-missing data
#'
#' `cv.multidiscom()` tunes and fits the model. `multidiscom()` fits it at given penalties. Both
#' use every row, whichever modalities it lacks, and impute nothing.
#'
#' With \eqn{R(B)} the residual covariance built from the observed moments, the fit minimises
#' \deqn{\mathrm{tr}[C R(B)] - \log\det C + \lambda_B \|B\|_1 + \lambda_C \|C\|_1}{
#' tr[C R(B)] - log det C + lambda_b |B| + lambda_c |C|}
#' over the coefficients \eqn{B} and the residual precision matrix \eqn{C}. The published estimator
#' is `cv.multidiscom(x, y, moments = "pairwise", penalty = "l1", ridge = 0)`.
#'
#' @param x The predictors: a matrix, a data frame, or a named list with one table per modality.
#'   `NA` is missing. A factor gets one indicator for each level but its reference. Also a
#'   `MultiAssayExperiment`, `SummarizedExperiment` or `ExpressionSet`, or a list with some.
#'   A column from haven is a factor if its every value has a label.
#' @param y The responses: a matrix, a vector, a factor, a [survival::Surv()], or a data frame with
#'   columns of any of those kinds. `NA` is missing. For an experiment, also names of columns of its
#'   `colData`.
#' @param modalities A named list of column names or positions, or one label per column. By
#'   default, the tables of a list, or else the blocks of columns that go missing together.
#' @param lambda_b,lambda_c The penalties on the coefficients and on the precision matrix. `NULL`
#'   takes the default.
#' @param ... Further settings, under Python's names; a dot may stand for an underscore.
#'   * `family`: one for all the responses, or a list by name. See [censored()].
#'   * `shape`: `"linear"`; `"additive"` for smooth curves; or `"interactions"` for curves and
#'     pairwise terms. A fit that bends has no [coef()]: read it by [summary()], [tidy()],
#'     `predict(type = "terms")` and `plot(fit, "curves")`.
#'   * `covariates`: columns to leave unpenalised. For an experiment they may be in its `colData`.
#'   * `missing`: codes that mean missing, as `c(-999, 9999)` or by column as `list(age = 999)`.
#'   * `weight_type`: `"sampling"`, where only the weights' ratios matter, or `"frequency"`.
#'   * `moments`: `"pairwise"`, `"huber"` or `"likelihood"`.
#'   * `penalty`: `"l1"`, `"adaptive"` or `"adaptive_rows"`. `ridge`: the weight of a ridge term.
#'     A tuned fit averages a sparse fit with ridges, and `ridge = 0` keeps it sparse.
#'   * `presence`: whether lacking a modality may shift a prediction, by the fit's `absence`.
#'   * `precision`: `"joint"`, `"identity"`, `"two_step"` or a matrix.
#'   * `covariance_weights`: `"auto"`, `"frobenius"` or three numbers.
#'   * `penalty_factor`: one per predictor, one per modality by name, or a matrix with a row per
#'     predictor and a column per response. It is not rescaled.
#'   * `network`: whether `partial_correlations` come from the `"precision"` matrix, or from a
#'     `"refit"` to the final residuals.
#'   * `penalize_diagonal`, `standardize`, `tol`, `max_iter`.
#'   * For tuning: `lambdas_b` and `lambdas_c` (a count or a grid; `I(1)` is a grid), `criterion`
#'     (`"cv"`, `"bic"` or `"ebic"`), `rule` (`"min"` or `"1se"`), `n_jobs`, `progress`, and
#'     `random_state`, which is otherwise drawn from R's generator.
#' @param weights Non-negative row weights.
#' @param offset The log of each row's exposure, for counts. With a formula it is as `offset()`,
#'   which continuous responses take too.
#' @param id The column that identifies subjects, or `"row.names"`. A list of tables is joined by
#'   the one column that they share, or else by row names. A single table is paired with `y` by
#'   position, unless they share such a column. Rows that share an id form a group.
#' @param subset The rows to use: logicals, positions or ids. With a formula it may be written in
#'   terms of the columns, and so may `weights`, `groups` and `foldid`.
#' @param transpose Whether the tables of `x` have their features in rows. New data must then too.
#' @param na.action,contrasts As in [lm()], but incomplete rows are kept by default.
#' @param keep_data Whether the fit keeps the data, as [lm()] does. [fitted()], [residuals()] and
#'   [infer()] use them.
#' @param nfolds The number of folds, 5 by default. They balance the missing patterns, and follow
#'   [set.seed()].
#' @param foldid Each row's fold, in place of `nfolds`.
#' @param groups Labels of rows that are not independent. They share a fold. For a list of tables,
#'   `weights`, `foldid`, `groups` and `subset` follow the rows of `y`, or are named by subject.
#' @param x_val,y_val A validation set, in place of folds. With a formula, `x_val` holds both.
#' @param formula A formula such as `cbind(y1, y2) ~ . + age:sex`. Its columns and their names are
#'   those of [lm()]. Its left side may mix numbers, factors and `Surv()`, as in
#'   `cbind(score, stage, Surv(days, died))`.
#' @param data A data frame with the formula's variables.
#' @return A plain list of class `multidiscom`, with `coefficients`, `precision`, `covariance`,
#'   `partial_correlations`, `lambda_b`, `lambda_c`, `covariance_weights`, `patterns`, `converged`
#'   and `optimality`; each response's family in `families`; and any `levels` and `thresholds`.
#'   A tuned fit also has class `cv.multidiscom`, and `cv_results`, `best_index`, `heldout_r2`,
#'   `lambda.min` and `lambda.1se`. `outcomes` has the held-out measures of other families.
#' @section Conditions:
#' Errors have class `multidiscom_error`, and `multidiscom_input_error` or
#' `multidiscom_setup_error` where the data or the installation is the cause. Warnings have class
#' `multidiscom_warning`, and one such as `multidiscom_data_warning` or
#' `multidiscom_convergence_warning`.
#' @references Wang H, Li Q, Liu Y (2024). Multi-response regression for block-missing multi-modal
#'   data without imputation. *Statistica Sinica* 34(2), 527-546. \doi{10.5705/ss.202021.0170}
#' @examples
#' nhanes <- load_nhanes()
#' set.seed(1)
#' fit <- cv.multidiscom(nhanes$x, nhanes$y, nhanes$modalities, moments = "pairwise", nfolds = 3)
#' fit
#'
#' # One table per modality, each with its own subjects
#' multidiscom(nhanes$tables, nhanes$y, lambda_b = 0.1, lambda_c = 0.05, covariates = "age")
#'
#' both <- cbind(nhanes$x, nhanes$y)
#' coef(multidiscom(cbind(hdl, hba1c) ~ age * female + log(bmi) + trunk_fat_pct, both))
#' @export
multidiscom <- function(x, ...) {
  # R would take it for a part of lambda_b or lambda_c.
  refuse_glmnet(intersect(...names(), "lambda"), "multidiscom")
  UseMethod("multidiscom", formula_or_x(x, ...))
}

#' @rdname multidiscom
#' @export
multidiscom.default <- function(x, y, modalities = NULL, lambda_b = NULL, lambda_c = NULL, ...,
                                weights = NULL, groups = NULL, subset = NULL, id = NULL,
                                transpose = FALSE, offset = NULL, keep_data = TRUE) {
  settings <- list(modalities = modalities, lambda_b = lambda_b, lambda_c = lambda_c, ...)
  data <- read_training_tables(x, y, id, transpose, settings)
  data <- with_offset(data, offset, has_counts(settings))
  data$rows <- list(weights = weights, groups = groups)
  fit_model("multidiscom", settings, subset_rows(data, subset), match.call(), keep_data)
}

#' @rdname multidiscom
#' @export
multidiscom.formula <- function(formula, data = NULL, modalities = NULL, lambda_b = NULL,
                                lambda_c = NULL, ..., weights = NULL, groups = NULL, subset = NULL,
                                na.action = stats::na.pass, contrasts = NULL, id = NULL,
                                offset = NULL, keep_data = TRUE) {
  settings <- list(modalities = modalities, lambda_b = lambda_b, lambda_c = lambda_c, ...)
  per_row <- c("weights", "groups")
  formula <- stats::as.formula(formula, parent.frame())
  data <- read_formula(formula, data, per_row, environment(), settings)
  fit_model("multidiscom", settings, data, match.call(), keep_data)
}

#' @rdname multidiscom
#' @export
cv.multidiscom <- function(x, ...) UseMethod("cv.multidiscom", formula_or_x(x, ...))

#' @rdname multidiscom
#' @method cv.multidiscom default
#' @export
cv.multidiscom.default <- function(x, y, modalities = NULL, ..., nfolds = NULL, foldid = NULL,
                                   groups = NULL, weights = NULL, subset = NULL, x_val = NULL,
                                   y_val = NULL, id = NULL, transpose = FALSE, offset = NULL,
                                   keep_data = TRUE) {
  settings <- tuning_settings(nfolds, modalities = modalities, ...)
  data <- read_training_tables(x, y, id, transpose, settings)
  data <- with_offset(data, offset, has_counts(settings))
  data$rows <- list(weights = weights, groups = groups, foldid = foldid)
  if (is.null(x_val) != is.null(y_val)) abort("A validation set needs both x_val and y_val.")
  if (!is.null(x_val)) data$validation <- read_new_tables(layout_of(data), x_val, y_val)
  fit_model("cv.multidiscom", settings, subset_rows(data, subset), match.call(), keep_data)
}

#' @rdname multidiscom
#' @method cv.multidiscom formula
#' @export
cv.multidiscom.formula <- function(formula, data = NULL, modalities = NULL, ..., nfolds = NULL,
                                   foldid = NULL, groups = NULL, weights = NULL, subset = NULL,
                                   na.action = stats::na.pass, contrasts = NULL, x_val = NULL,
                                   id = NULL, offset = NULL, keep_data = TRUE) {
  settings <- tuning_settings(nfolds, modalities = modalities, ...)
  per_row <- c("weights", "groups", "foldid")
  formula <- stats::as.formula(formula, parent.frame())
  data <- read_formula(formula, data, per_row, environment(), settings)
  if (!is.null(x_val)) data$validation <- formula_tables(layout_of(data), x_val, with_y = TRUE)
  fit_model("cv.multidiscom", settings, data, match.call(), keep_data)
}

# A named formula decides the method wherever it stands, as in data |> multidiscom(formula = ...).
formula_or_x <- function(x, ..., formula = x) {
  if (missing(x) && missing(formula)) abort("Give x and y, or a formula and its data.")
  is_written <- is.character(formula) && length(formula) == 1 && grepl("~", formula, fixed = TRUE)
  if (is_written) stats::as.formula(formula) else formula
}

tuning_settings <- function(nfolds, ...) {
  settings <- with_seed(list(...))
  settings$cv <- nfolds %or% settings[["cv"]]
  settings
}

# What read_new_tables() needs to know about the training data.
layout_of <- function(data) {
  list(
    inputs = column_names(data), y_columns = data$y$names, marks = marks_of(data$y), id = data$id,
    loose_offset = data$design$loose_offset %or% ("(exposure)" %in% data$y$names),
    design = data$design, transpose = data$transpose, value_labels = data$value_labels,
    named = list(x = data$joined || data$x$named, y = data$y$named)
  )
}

estimators <- c(multidiscom = "MultiDISCOM", cv.multidiscom = "MultiDISCOMCV")

fit_model <- function(generic, settings, data, call, keep_data) {
  settings <- named_settings(settings)
  refuse_glmnet(names(settings), generic)
  if ("sample_weight" %in% names(settings)) abort("In R, sample_weight is called weights.")
  if ("id_column" %in% names(settings)) abort("In R, id_column is called id.")
  expanded <- if (is.null(data$design)) settings else formula_settings(settings, data)
  expanded$id_column <- id_name(data)
  expanded <- with_families(expanded, data)
  refuse_changing_predictors(data, expanded$families)
  fit <- call_python(
    "fit",
    estimator = estimators[[generic]], data = data_to_python(data, generic == "cv.multidiscom"),
    settings = settings_to_python(expanded, column_names(data)),
    foldid = per_row_to_python(data$rows$foldid, data, "foldid")
  )
  call[[1]] <- as.name(generic)
  with_origin(as_fit(fit, data$design), data, settings, call, keep_data)
}

# What R knows of a fit, beyond Python's model.
with_origin <- function(fit, data, settings, call, keep_data) {
  kept <- c(
    layout_of(data)[c("id", "design", "named", "transpose", "value_labels", "loose_offset")],
    list(
      call = call, nobs = count_rows(data, settings[["missing"]], marks_of(fit)),
      grouped = anyDuplicated(data$rows$groups) > 0, has_repeats = anyDuplicated(data$y$ids) > 0
    )
  )
  if (keep_data) kept <- c(kept, list(data = data, settings = settings))
  fit[names(kept)] <- kept
  fit
}

# The arguments of Python's fit(). Only tuning needs the groups and the validation set.
data_to_python <- function(data, tuning = FALSE) {
  arguments <- list(X = predictors_to_python(data), y = responses_to_python(data))
  arguments$sample_weight <- per_row_to_python(data$rows$weights, data, "weights")
  groups <- per_row_to_python(data$rows$groups, data, "groups")
  if (tuning) arguments$groups <- groups
  if (tuning && !is.null(data$validation)) {
    arguments$X_val <- predictors_to_python(data$validation)
    arguments$y_val <- responses_to_python(data$validation)
  }
  arguments
}

as_fit <- function(fit, design = NULL) {
  if (!is.null(design$term_columns)) {
    names <- lm_names(fit$predictors, design)
    fit$python_names <- stats::setNames(fit$predictors, names)[names != fit$predictors]
    fit$predictors <- names
  }
  if (!is_curved(fit)) {
    dimnames(fit$coefficients) <- list(c("(Intercept)", fit$predictors), fit$latent)
  }
  for (name in c("precision", "covariance", "residual_covariance", "partial_correlations")) {
    fit[[name]] <- matrix(fit[[name]], length(fit$latent))
    dimnames(fit[[name]]) <- list(fit$latent, fit$latent)
  }
  for (name in c("modality", "x_scale")) names(fit[[name]]) <- fit$predictors
  for (name in c("heldout_r2", "y_scale", "n_selected")) {
    if (!is.null(fit[[name]])) names(fit[[name]]) <- fit$latent
  }
  fit <- structure(fit, class = c(if (!is.null(fit$cv_results)) "cv.multidiscom", "multidiscom"))
  if (!is.null(fit$cv_results)) {
    penalties <- call_python("rule_penalties", model = model_to_python(fit))
    penalties[[fit$rule]] <- fit$lambda_b
    fit[paste0("lambda.", names(penalties))] <- penalties
  }
  fit
}

is_curved <- function(fit) !is.null(fit$term_shares)

# The columns of the coefficients: the responses, with a contrast for each class but one.
latent_names <- function(fit) colnames(fit$precision)

# The data that a fit was made from: given again, or kept in it.
training_data <- function(fit, x = NULL, y = NULL) {
  if (is.null(x)) {
    return(fit[["data"]] %or% abort(
      "This fit holds no data. Pass x and y where they are accepted, or fit with keep_data = TRUE."
    ))
  }
  if (is.null(y) && is.null(fit$design)) abort("Pass y together with x.")
  read_new_tables(fit, x, y, with_y = TRUE)
}
