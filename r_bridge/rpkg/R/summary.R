#' Summaries of a fit
#'
#' `summary()` gives the settings, the missing patterns, the coefficients by modality, the residual
#' partial correlations and the held-out \eqn{R^2}{R-squared}. `tidy()` and `glance()` are methods
#' for broom's generics.
#'
#' @param object,x A fit from [multidiscom()] or [cv.multidiscom()].
#' @param max_rows The most rows printed in one table.
#' @param effects The result of [infer()]. Its odds, hazard and rate ratios are then printed, with
#'   their intervals and the check of proportional hazards.
#' @param exponentiate Whether to give odds, hazard and rate ratios in place of their logarithms.
#'   Other responses' rows stay as they are, and `scale` says which is which.
#' @param return_zeros Whether to list the coefficients that are zero.
#' @param conf.int Whether to give the debiased estimates of [infer()], with their intervals, in
#'   place of the penalised ones. Every predictor is then listed, and no intercept.
#' @param conf.level The intervals' coverage.
#' @param s Another penalty, as in [predict.multidiscom()].
#' @param ... For `tidy()` with `conf.int`, passed to [infer()]. Otherwise an error.
#' @return `summary()`: a list of data frames that prints as a report. `tidy()`: a data frame with
#'   a row per coefficient or, for a fit with curves, per term with its `share` of what is
#'   explained. `glance()`: a data frame of one row, with each held-out measure averaged over the
#'   responses that have it.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$x, nhanes$y, nhanes$modalities, lambda_b = 0.1, lambda_c = 0.05)
#' summary(fit)
#' head(tidy(fit))
#' glance(fit)
#' @export
summary.multidiscom <- function(object, max_rows = 40, ..., s = NULL, effects = NULL) {
  refuse_dots(...)
  object <- one_fit_at(object, s, substitute(s))
  model <- list(model = model_to_python(object))
  if (!is.null(effects)) model$effects <- effects_to_python(effects, object)
  report <- call_library("report.summary:summarize", model, max_rows = max_rows)
  for (name in names(object$python_names)) {
    # Padded, so that the printed tables stay in line.
    was <- object$python_names[[name]]
    padding <- nchar(was) - nchar(name)
    if (padding <= 0) next
    report$text <- gsub(was, paste0(name, strrep(" ", padding)), report$text, fixed = TRUE)
  }
  as_report(with_r_names(report, object), "summary.multidiscom")
}

as_report <- function(parts, class) structure(parts, class = c(class, "multidiscom_report"))

#' @export
print.multidiscom_report <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

#' @export
print.multidiscom <- function(x, digits = 3, ...) {
  if (!is.null(x$call)) cat("Call:", deparse(x$call, nlines = 4), "", sep = "\n")
  if (isTRUE(max(x$heldout_r2 %or% NA) <= 0)) {
    cat("On held-out rows, this fit predicts no response better than its mean.\n\n")
  }
  unit <- if (isTRUE(x[["grouped"]]) || isTRUE(x[["has_repeats"]])) "rows" else "subjects"
  cat(sprintf(
    "%d %s; %d predictors in %d modalities\n%s moments, %s penalty, ridge %s\n",
    x$n_samples, unit, length(x$predictors), length(unique(x$modality)), x$moments, x$penalty,
    signif(x$ridge, digits)
  ))
  cat(sprintf("lambda_b %s, lambda_c %s\n", signif(x$lambda_b, digits), signif(x$lambda_c, digits)))
  if (length(x$average)) cat("It averages: ", toString(x$average), "\n", sep = "")
  if (any(x$absence != 0)) cat("Lacking a modality shifts its predictions: see fit$absence.\n")
  if (!x$converged) cat("The solver did NOT converge. Raise max_iter.\n")
  if (is_curved(x)) cat("It has curves or interactions: see plot(fit, \"curves\").\n")
  responses <- data.frame(selected = n_selected(x))
  if (is.null(x$outcomes)) responses$heldout_r2 <- x$heldout_r2
  print_responses(responses, digits)
  if (!is.null(x$outcomes)) {
    measures <- data.frame(x$outcomes[-1], row.names = x$outcomes$response)
    print_responses(measures, digits, if (ncol(measures) > 1) "Held-out measures:\n")
    writeLines(c("", strwrap(utils::tail(x$scales, 21), exdent = 2)))
  }
  invisible(x)
}

n_selected <- function(fit) fit$n_selected %or% colSums(fit$coefficients[-1, , drop = FALSE] != 0)

print_responses <- function(table, digits, heading = NULL) {
  shown <- utils::head(table, 20)
  cat("\n", heading, sep = "")
  print(replace(format(shown, digits = digits), is.na(shown), ""))
  if (nrow(table) > 20) cat("and", nrow(table) - 20, "more responses\n")
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @rdname summary.multidiscom
#' @method tidy multidiscom
#' @export
tidy.multidiscom <- function(x, return_zeros = FALSE, conf.int = FALSE, conf.level = 0.95, ...,
                             s = NULL, exponentiate = FALSE) {
  x <- one_fit_at(x, s, substitute(s))
  if (exponentiate) {
    return(as_ratios(tidy(x, return_zeros, conf.int, conf.level, ...), x))
  }
  if (conf.int) {
    effects <- infer(x, level = conf.level, ...)
    renamed <- c(
      "response", "predictor", "modality", "estimate", "std_error", "p_value", "q_value", "lower",
      "upper"
    )
    return(data.frame(
      response = effects$response, term = effects$predictor,
      modality = unname(x$modality[effects$predictor]), estimate = effects$estimate,
      std.error = effects$std_error, statistic = effects$estimate / effects$std_error,
      p.value = effects$p_value, q.value = effects$q_value, conf.low = effects$lower,
      conf.high = effects$upper, effects[!names(effects) %in% renamed]
    ))
  }
  refuse_dots(...)
  if (is_curved(x)) {
    return(x$term_shares)
  }
  cells <- which(return_zeros | x$coefficients != 0, arr.ind = TRUE, useNames = FALSE)
  data.frame(
    response = latent_names(x)[cells[, 2]], term = rownames(x$coefficients)[cells[, 1]],
    modality = c(NA, unname(x$modality))[cells[, 1]], estimate = x$coefficients[cells]
  )
}

# As in broom, the standard error stays that of the logarithm.
as_ratios <- function(table, fit) {
  slopes_of(fit)
  if (!any(nzchar(fit$ratios))) abort("No response of this fit has odds, hazard or rate ratios.")
  kind <- unname(fit$ratios[table$response])
  own <- nzchar(kind)
  columns <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
  table[own, columns] <- exp(table[own, columns])
  table$scale <- ifelse(own, kind, table$scale %or% "coefficient")
  table
}

#' @rdname summary.multidiscom
#' @method glance multidiscom
#' @export
glance.multidiscom <- function(x, ..., s = NULL) {
  refuse_dots(...)
  x <- one_fit_at(x, s, substitute(s))
  measures <- if (is.null(x$outcomes)) list(r2 = x$heldout_r2 %or% NA) else x$outcomes[-(1:2)]
  means <- lapply(measures, function(each) mean(each, na.rm = !is.null(x$outcomes)))
  data.frame(c(
    x[c("lambda_b", "lambda_c", "moments", "penalty", "ridge", "converged")],
    nonzero = sum(n_selected(x)),
    edges = sum(x$partial_correlations[upper.tri(x$partial_correlations)] != 0),
    stats::setNames(means, sprintf("heldout_%s", names(means))), nobs = stats::nobs(x)
  ))
}

#' A paragraph for a paper's Methods section
#'
#' Says what was fitted, to how many subjects, and how it was tuned.
#'
#' @param fit A fit from [multidiscom()] or [cv.multidiscom()].
#' @param ... Results of [infer()], [contrast()], [sensitivity()] or [stability_selection()], which
#'   it then describes too.
#' @return One string.
#' @examples
#' nhanes <- load_nhanes()
#' writeLines(strwrap(methods_paragraph(multidiscom(nhanes$tables, nhanes$y))))
#' @export
methods_paragraph <- function(fit, ...) {
  sentences <- lapply(unname(list(...)), function(result) {
    if (is.list(result) && !is.data.frame(result)) result <- result$coefficients
    texts(attr(result, "methods"))
  })
  call_python("methods", model = model_to_python(fit), sentences = sentences)
}
