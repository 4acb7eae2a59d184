#' Coefficients, predictions and residuals
#'
#' New rows may lack modalities. Each is predicted from the modalities that it has, and on its own.
#' Without new data, the rows are those of `y`, in its order.
#'
#' Residuals are observed less predicted. An ordinal or class response has one for each level's
#' indicator. A survival response has the martingale residual, \eqn{event + \log S(time)}{
#' event + log S(time)}, of any cause and since any entry.
#'
#' @param object A fit from [multidiscom()] or [cv.multidiscom()].
#' @param newx,newdata New predictors, in the form used for the fit. Named columns may come in any
#'   order, and whole modalities may be left out.
#' @param s Other values of `lambda_b` or, for a tuned fit, `"lambda.min"` or `"lambda.1se"`. The
#'   model is fitted again from the data kept in it. By default, the fit's own choice.
#' @param interval `"prediction"` adds intervals, which are wider where modalities are absent, and
#'   `NA` for chances. There is no `"confidence"`, because the penalty biases the predicted means.
#' @param level The intervals' coverage.
#' @param type What to predict.
#'   * `"response"`: the mean (continuous, censored, count), the chance of the second level
#'     (binary), a column with the chance of each level (ordinal, classes), or the median time
#'     (survival), which is `NA` if the follow-up does not reach it.
#'   * `"link"`: the linear predictor, with any offset, and a column for each of `coef()`. That of a
#'     survival time is not centred.
#'   * `"class"`: the label of the likeliest level or, for an ordinal response, of the median one.
#'   * `"probabilities"`: one response's chance of each level.
#'   * `"survival"`: one response's chance of no event by each of `times`; `NA` past follow-up.
#'   * `"incidence"`: its chance of a first event of one `cause` by each of `times`.
#'   * `"terms"`: one column of `"link"`, split by selected term. The attribute `constant` holds the
#'     rest, but for any offset.
#'   * `"coefficients"`, or `"nonzero"` for the positions of the selected predictors, as in glmnet.
#' @param response Names or positions of responses. By default, all that have that `type`.
#' @param times For `"survival"` and `"incidence"`, the times.
#' @param cause For `"incidence"`, a level of the status, if there are competing risks.
#' @param newoffset The new rows' offset, if the fit's was given as a vector.
#' @param by For `"terms"`, `"term"` or `"modality"`.
#' @param ... Any other argument is an error.
#' @return A matrix. `coef()` has the intercept in its first row. With `interval = "prediction"`, a
#'   list of three matrices: `fit`, `lwr` and `upr`, with the attribute `level`.
#'
#'   Several values of `s` follow glmnet. For one response they are the columns. For more, they are
#'   a third dimension of the predictions, and `coef()` gives a list with a matrix per response.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$x, nhanes$y, nhanes$modalities, lambda_b = 0.1, lambda_c = 0.05)
#' head(coef(fit))
#' head(coef(fit, s = c(0.3, 0.03))$hdl)
#' predict(fit, nhanes$x[1:3, ])
#' predict(fit, nhanes$x[1:3, nhanes$modalities$interview], interval = "prediction")
#' predict(fit, nhanes$x[1:3, ], type = "terms", response = "hdl", by = "modality")
#' head(residuals(fit))
#' @export
predict.multidiscom <- function(object, newx = NULL, s = NULL, interval = "none", level = 0.95,
                                ..., type = "response", newdata = NULL, response = NULL,
                                times = NULL, by = NULL, cause = NULL, newoffset = NULL) {
  refuse_dots(...)
  type <- one_of(if (identical(type, "probs")) "prob" else type, prediction_types, "type")
  if (identical(interval, "confidence")) {
    abort("The penalty biases the predicted means. Use interval = \"prediction\", or confint().")
  }
  with_interval <- one_of(interval, c("none", "prediction"), "interval") == "prediction"
  if (!is.null(newx) && !is.null(newdata)) abort("Give newx or newdata, not both.")
  request <- prediction_request(object, type, if (with_interval) level, response, times, by)
  if (!is.null(cause) && type != "incidence") abort("cause is for type = \"incidence\".")
  request["cause"] <- list(cause)
  fits <- fits_at(object, s, substitute(s))
  if (type %in% c("coefficients", "nonzero")) {
    return(if (type == "nonzero") nonzero(fits) else coefficients_of(fits))
  }
  newx <- newx %or% newdata
  values <- if (is.null(newx)) {
    if (!is.null(newoffset)) abort("newoffset goes with new data.")
    lapply(fits, in_sample, request)
  } else {
    lapply(fits, out_of_sample, read_new_tables(object, newx, offset = newoffset), request)
  }
  if (type == "terms") {
    if (length(fits) > 1) abort("s must be one value here.")
    return(as_terms(values[[1]]$fit, object, request$by))
  }
  part <- function(name) stacked(lapply(values, `[[`, name))
  if (!with_interval) {
    return(part("fit"))
  }
  structure(sapply(c("fit", "lwr", "upr"), part, simplify = FALSE), level = level)
}

prediction_types <- c(
  "response", "link", "class", "probabilities", "survival", "incidence", "terms", "coefficients",
  "nonzero"
)

prediction_request <- function(fit, type, level = NULL, response = NULL, times = NULL, by = NULL) {
  if (type == "link" && is.null(fit$outcomes)) type <- "response"
  if (type %in% c("coefficients", "nonzero") && !is.null(c(level, response))) {
    abort("For some of the coefficients, index coef(). For their intervals, use confint().")
  }
  if (!is.null(level) && type != "response") abort("Only type = \"response\" has intervals.")
  if (is.null(times) == (type %in% c("survival", "incidence"))) {
    abort("times and type = \"survival\" or \"incidence\" go together.")
  }
  if (!is.null(by) && type != "terms") abort("by is for type = \"terms\".")
  names <- if (type == "terms") latent_names(fit) else fit$responses
  list(
    type = type, level = level, response = chosen_columns(response, names, "response"),
    times = as_vector(unname(times)), by = by %or% "term"
  )
}

# As in predict.lm(), a formula's term has one column, and the baseline is an attribute.
as_terms <- function(values, fit, by) {
  constant <- unname(stats::na.omit(values[, 1])[1])
  values <- values[, -1, drop = FALSE]
  if (by == "term" && !is.null(columns <- fit$design$term_columns)) {
    labels <- stats::setNames(rep(names(columns), lengths(columns)), unlist(columns))
    values <- t(rowsum(t(values), translated(colnames(values) %or% character(), labels), FALSE))
  }
  structure(values, constant = constant)
}

#' @rdname predict.multidiscom
#' @export
coef.multidiscom <- function(object, s = NULL, ...) {
  refuse_dots(...)
  coefficients_of(fits_at(object, s, substitute(s)))
}

#' @rdname predict.multidiscom
#' @export
fitted.multidiscom <- function(object, s = NULL, ...) {
  refuse_dots(...)
  stacked(lapply(fits_at(object, s, substitute(s)), function(fit) in_sample(fit)$fit))
}

#' @rdname predict.multidiscom
#' @export
residuals.multidiscom <- function(object, s = NULL, type = "response", ...) {
  refuse_dots(...)
  is_survival <- setequal(object$families, "survival")
  one_of(type, c("response", if (is_survival) "martingale"), "type")
  stacked(lapply(fits_at(object, s, substitute(s)), function(fit) in_sample(fit)$residuals))
}

slopes_of <- function(fit) {
  fit$coefficients %or% abort(paste(
    "This fit has curves or interactions, so a predictor has no single coefficient. Read it by",
    "summary(), tidy(), predict(type = \"terms\") or plot(fit, \"curves\"), or fit without shape."
  ))
}

coefficients_of <- function(fits) {
  values <- stacked(lapply(fits, slopes_of))
  if (is.matrix(values)) values else sapply(colnames(values), \(k) values[, k, ], simplify = FALSE)
}

nonzero <- function(fits) {
  selected <- lapply(fits, function(fit) {
    chosen <- slopes_of(fit)[-1, , drop = FALSE] != 0
    apply(chosen, 2, which, simplify = FALSE)
  })
  if (length(selected) == 1) selected[[1]] else selected
}

out_of_sample <- function(fit, data, request) {
  result <- call_python(
    "predict",
    model = model_to_python(fit), X = predictors_to_python(data), request = to_python(request)
  )
  labelled(result$values, TRUE, result$subjects %or% data$labels, data$offset, request)
}

# Predictions and residuals in the order of y, whatever order Python joined the tables in.
in_sample <- function(fit, request = prediction_request(fit, "response"), padded = TRUE) {
  data <- training_data(fit)
  result <- call_python(
    "fitted",
    model = model_to_python(fit), X = predictors_to_python(data), y = responses_to_python(data),
    request = to_python(request)
  )
  rows <- rows_of_y(data, result$subjects %or% data$x$ids)
  values <- labelled(result$values, rows, data$y$ids %or% data$labels, data$offset, request)
  if (padded) lapply(values, stats::naresid, omit = attr(data$frame, "na.action")) else values
}

rows_of_y <- function(data, subjects) {
  ids <- as.character(data$y$ids)
  in_step <- length(ids) == 0 || identical(ids, as.character(subjects))
  if (in_step) seq_len(nrow(data$y$values)) else match(ids, subjects)
}

labelled <- function(parts, rows, labels, offset, request) {
  Map(function(part, name) {
    values <- part$values[rows, , drop = FALSE]
    if (!is.null(offset) && name != "residuals" && request$type != "terms") {
      values <- values + offset
    }
    `dimnames<-`(values, list(labels, part$names))
  }, parts, names(parts))
}
