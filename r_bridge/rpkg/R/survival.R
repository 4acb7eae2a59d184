#' Methods for survival and riskRegression
#'
#' `survfit()` gives each new subject's predicted chance of no event. `concordance()` gives the
#' concordance of the linear predictor, within strata. `predictRisk()` lets riskRegression's
#' `Score()` take a fit.
#'
#' @param formula,object A fit from [multidiscom()] or [cv.multidiscom()].
#' @param newdata,newy New subjects, as `x` and `y` in [validate()]. For `concordance()`, the
#'   training rows by default.
#' @param times The times. For `survfit()`, by default those of the training rows, whose numbers at
#'   risk it then holds: with strata, of the rows in any stratum of `newdata`. Between them it is a
#'   step function.
#' @param response The response's name or position, if several would do.
#' @param cause A level of the status, if there are competing risks.
#' @param weights Row weights.
#' @param ... For `concordance()`, arguments of `survival::concordancefit()`, such as `ymax`.
#' @return A `survfit` object without intervals, a `concordance` object, or a matrix with a column
#'   per time. For a binary response, `predictRisk()` gives a vector.
#' @examplesIf requireNamespace("survival", quietly = TRUE)
#' library(survival)
#' fit <- multidiscom(Surv(time, status) ~ age + sex + ph.ecog, lung, lambda_b = 0.01)
#' survfit(fit, lung[1:2, ])
#' concordance(fit)
#' @exportS3Method survival::survfit
survfit.multidiscom <- function(formula, newdata, times = NULL, response = NULL, ...) {
  refuse_dots(...)
  if (missing(newdata)) abort("A curve is for a subject. Pass newdata.")
  fit <- formula
  counts <- list(n = stats::nobs(fit), time = sort(unique(times)))
  counts[c("n.risk", "n.event", "n.censor")] <- list(counts$time * NA)
  if (is.null(times)) {
    if (is.null(fit[["data"]])) abort("This fit holds no data. Pass times.")
    subjects <- predictors_to_python(read_new_tables(fit, newdata))
    seen <- outcome_of(fit, NULL, NULL, response, NULL, NULL, curves_of = subjects)
    curve <- survival::survfit(as_surv(seen$rows, seen$rows$event > 0) ~ 1, se.fit = FALSE)
    counts[-1] <- lapply(unclass(curve)[names(counts)[-1]], `[`, curve$time <= seen$end)
    counts$n <- curve$n
  }
  chances <- t(predict(fit, newdata, type = "survival", times = counts$time, response = response))
  chances <- drop(`rownames<-`(chances, NULL))
  rest <- list(surv = chances, cumhaz = -log(chances), type = "right", call = match.call())
  classes <- c(if (!is.null(times)) "multidiscom_curves", "survfitcox", "survfit")
  structure(c(counts, rest), class = classes)
}

# At chosen times there are no numbers at risk, which survival's own method needs, and no median.
#' @export
print.multidiscom_curves <- function(x, ...) {
  print(data.frame(time = x$time, survival = matrix(x$surv, length(x$time))), ...)
  invisible(x)
}

#' @rdname survfit.multidiscom
#' @exportS3Method survival::concordance
concordance.multidiscom <- function(object, newdata = NULL, newy = NULL, response = NULL,
                                    cause = NULL, weights = NULL, ...) {
  rows <- outcome_of(object, newdata, newy, response, cause, weights)$rows
  y <- if (is.null(rows$event)) rows$value else as_surv(rows, rows$ended)
  arguments <- list(y, rows$score, strata = rows$strata, weights = rows$weight, ...)
  if (anyDuplicated(rows$group) > 0) arguments$cluster <- rows$group
  found <- do.call(survival::concordancefit, Filter(Negate(is.null), arguments))
  structure(c(found, list(call = match.call())), class = "concordance")
}

#' @rdname survfit.multidiscom
#' @exportS3Method riskRegression::predictRisk
predictRisk.multidiscom <- function(object, newdata, times = NULL, cause = NULL, response = NULL,
                                    ...) {
  if (is.null(times)) {
    chances <- predict(object, newdata, type = "probabilities", response = response)
    if (ncol(chances) > 2) abort("predictRisk() is for a binary or survival response.")
    return(unname(chances[, 2]))
  }
  request <- prediction_request(object, "incidence", NULL, response, times)
  request["cause"] <- list(call_python(
    "named_cause",
    model = model_to_python(object), response = to_python(request$response),
    cause = to_python(cause)
  ))
  unname(out_of_sample(object, read_new_tables(object, newdata), request)$fit)
}

outcome_of <- function(fit, x, y, response, cause, weights, curves_of = NULL) {
  call_python(
    "outcome",
    arguments = cohort_to_python(fit, x, y, weights, NULL), cause = to_python(cause),
    response = to_python(chosen_columns(response, fit$responses, "response")), curves_of = curves_of
  )
}

as_surv <- function(rows, ended) {
  do.call(survival::Surv, unname(c(rows[intersect(c("entry", "value"), names(rows))], list(ended))))
}
