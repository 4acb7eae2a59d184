# The few settings whose R form differs from Python's. All others pass through by name.

settings_to_python <- function(settings, columns) {
  settings <- named_settings(settings)
  for (name in intersect(names(settings), c("lambdas_b", "lambdas_c"))) {
    # One whole number is a count. Any other single number is a grid.
    if (is.numeric(settings[[name]]) && any(settings[[name]] %% 1 != 0 | settings[[name]] == 0)) {
      settings[[name]] <- I(unname(settings[[name]]))
    }
  }
  if (is.list(settings[["cv"]])) abort("Give your own folds as foldid, with one label per row.")
  if (is.matrix(settings[["penalty_factor"]])) {
    settings$penalty_factor <- t(settings$penalty_factor)
  }
  settings$covariates <- chosen_columns(settings[["covariates"]], columns, "covariates")
  settings$modalities <- modality_columns(settings[["modalities"]], columns)
  settings$missing <- missing_codes(settings[["missing"]])
  lapply(settings, to_python)
}

# Codes by column stay vectors, however short.
missing_codes <- function(missing) {
  if (is.null(names(missing))) {
    return(if (is.list(missing)) missing else as_vector(missing))
  }
  if (!all(nzchar(names(missing))) || anyDuplicated(names(missing)) > 0) {
    abort("Give missing as c(-999, 9999), or by column as list(age = 999, score = c(-1, -2)).")
  }
  lapply(as.list(missing), function(codes) if (is.list(codes)) codes else I(c(numeric(), codes)))
}

# glmnet users write penalty.factor for penalty_factor.
named_settings <- function(settings) {
  if (sum(nzchar(names(settings))) < length(settings)) abort("Give every further argument a name.")
  settings <- Filter(Negate(is.null), stats::setNames(settings, chartr(".", "_", names(settings))))
  if (anyDuplicated(names(settings)) > 0) {
    abort(sprintf("%s is given twice.", quoted(names(settings)[duplicated(names(settings))])))
  }
  settings
}

refuse_glmnet <- function(given, generic) {
  equivalents <- c(
    alpha = "ridge, the ridge penalty's weight: ridge = 0 is the lasso, as alpha = 1 is",
    lambda = if (generic == "multidiscom") "lambda_b" else "lambdas_b, a grid",
    nlambda = "cv.multidiscom()'s lambdas_b, a count",
    type_measure = paste(
      "cv.multidiscom()'s criterion: \"cv\" is the held-out error, or for other families the",
      "deviance. validate() and compare() give the AUC and the concordance"
    ),
    thresh = "tol", maxit = "max_iter", parallel = "n_jobs"
  )
  for (name in intersect(given, names(equivalents))) {
    abort(sprintf("In place of glmnet's %s, use %s.", chartr("_", ".", name), equivalents[[name]]))
  }
}

column_names <- function(data) {
  if (data$joined) unlist(lapply(data$x, `[[`, "names"), use.names = FALSE) else data$x$names
}

modality_columns <- function(modalities, columns) {
  if (!is.list(modalities)) {
    by_name <- length(columns) > 0 && all(columns %in% names(modalities))
    if (by_name) modalities <- modalities[columns]
    return(as_vector(unname(modalities)))
  }
  names <- names(modalities) %or% paste0("modality_", seq_along(modalities))
  if (!all(nzchar(names)) || anyDuplicated(names) > 0) abort("Give each modality its own name.")
  roles <- sprintf("Modality '%s'", names)
  stats::setNames(Map(chosen_columns, modalities, list(columns), roles), names)
}

# Names from names, positions counted from 1, or a logical mask.
chosen_columns <- function(chosen, columns, role) {
  if (is.null(chosen) || is_text(chosen)) {
    return(as_vector(unname(chosen)))
  }
  is_mask <- is.logical(chosen) && length(chosen) == length(columns) && !anyNA(chosen)
  if (!is_mask && !(is.numeric(chosen) && all(chosen %in% seq_along(columns)))) {
    abort(sprintf("%s must give column names, or positions from 1 to %d.", role, length(columns)))
  }
  I(columns[chosen])
}

# set.seed() governs whatever Python draws.
with_seed <- function(settings, name = "random_state") {
  settings <- named_settings(settings)
  settings[[name]] <- settings[[name]] %or% new_seed()
  settings
}

new_seed <- function() sample.int(.Machine$integer.max, 1)
