#' Intervals and covariance of the effects
#'
#' These belong to the unshrunken estimates of [infer()], and not to the penalised [coef()]. The
#' rows are those of `coef()`, named as for [lm()]: `response:term` if there are several responses.
#' The intercept has no interval, so its row is `NA`.
#'
#' @param object A fit from [multidiscom()] or [cv.multidiscom()].
#' @param parm Positions in `coef()`, or names: of rows, of coefficients for every response, of
#'   terms, or of modalities.
#' @param level The intervals' coverage.
#' @param complete Whether to keep the rows and columns that are `NA`.
#' @param ... `x`, `y`, `weights`, `groups` and `strata`, as in [infer()].
#' @return A matrix.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$tables, nhanes$y)
#' confint(fit, "age")
#' vcov(fit)[2:4, 2:4]
#' @export
confint.multidiscom <- function(object, parm = NULL, level = 0.95, ...) {
  rows <- chosen_rows(object, parm)
  effects <- infer(object, level = level, predictors = effects_for(rows, object), ...)
  at <- match(pair_keys(rows), pair_keys(effects))
  percents <- paste(signif(50 + c(-50, 50) * level, 6), "%")
  matrix(c(effects$lower[at], effects$upper[at]), ncol = 2, dimnames = list(rows$name, percents))
}

#' @rdname confint.multidiscom
#' @export
vcov.multidiscom <- function(object, complete = TRUE, ...) {
  rows <- chosen_rows(object, NULL)
  effects <- effect_covariance(object, ...)
  at <- match(pair_keys(rows), pair_keys(with_r_names(effects$rows, object)))
  values <- matrix(effects$values[at, at], length(at), dimnames = list(rows$name, rows$name))
  known <- complete | !is.na(diag(values))
  values[known, known, drop = FALSE]
}

effect_covariance <- function(fit, ..., x = NULL, y = NULL, weights = NULL, groups = NULL,
                              strata = NULL) {
  refuse_dots(...)
  call_python("effect_covariance", arguments = fit_and_data(fit, x, y, weights, groups, strata))
}

# The `response`, `predictor` and `name` of the cells of coef() that `parm` picks.
chosen_rows <- function(fit, parm) {
  rows <- expand.grid(
    predictor = rownames(slopes_of(fit)), response = latent_names(fit),
    stringsAsFactors = FALSE
  )
  paired <- paste(rows$response, rows$predictor, sep = ":")
  rows$name <- if (length(latent_names(fit)) > 1) paired else rows$predictor
  at <- if (is_text(parm)) {
    unlist(lapply(as.character(parm), function(name) {
      own <- if (name %in% rows$predictor) name else coefficients_in(fit, name)
      found <- which(if (length(own) > 0) rows$predictor %in% own else paired == name)
      if (length(found) > 0) found else NA
    }))
  } else {
    seq_len(nrow(rows))[parm %or% TRUE]
  }
  if (length(at) == 0 || anyNA(at)) {
    abort(sprintf(
      "parm must be positions from 1 to %d, or names such as %s.", nrow(rows), quoted(rows$name)
    ))
  }
  rows[at, ]
}

# Only these need be estimated. Python wants at least one.
effects_for <- function(rows, fit) {
  wanted <- intersect(fit$predictors, rows$predictor)
  if (length(wanted) == 0) fit$predictors[1] else if (!identical(wanted, fit$predictors)) wanted
}

pair_keys <- function(table) paste(nchar(table$response), table$response, table$predictor)
