#' Coefficients, predictions and residuals
#'
#' New rows may lack modalities. Each is predicted from the modalities that it has, and on its own.
#' Without new data, the rows are those of `y`, in its order.
#'
#' @param object A fit from [multidiscom()] or [cv.multidiscom()].
#' @param newx,newdata New predictors, in the form used for the fit. Named columns may come in any
#'   order, and whole modalities may be left out.
#' @param s Other values of `lambda_b` or, for a tuned fit, `"lambda.min"` or `"lambda.1se"`. The
#'   model is fitted again from the data kept in it. By default, the fit's own choice.
#' @param interval `"prediction"` adds intervals, which are wider where modalities are absent. There
#'   is no `"confidence"`, because the penalty biases the predicted means.
#' @param level The intervals' coverage.
#' @param type `"response"` or `"link"`, which are the same; or as in glmnet `"coefficients"`, or
#'   `"nonzero"` for the positions of each response's selected predictors.
#' @param ... Any other argument is an error.
#' @return A matrix with a column per response. `coef()` has the intercept in its first row. With
#'   `interval = "prediction"`, a list of three such matrices: `fit`, `lwr` and `upr`.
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
#' head(residuals(fit))
#' @export
predict.multidiscom <- function(object, newx = NULL, s = NULL, interval = "none", level = 0.9, ...,
                                type = "response", newdata = NULL) {
  refuse_dots(...)
  type <- one_of(type, c("response", "link", "coefficients", "nonzero"), "type")
  if (identical(interval, "confidence")) {
    abort("The penalty biases the predicted means. Use interval = \"prediction\", or confint().")
  }
  with_interval <- one_of(interval, c("none", "prediction"), "interval") == "prediction"
  if (!is.null(newx) && !is.null(newdata)) abort("Give newx or newdata, not both.")
  fits <- fits_at(object, s, substitute(s))
  if (type %in% c("coefficients", "nonzero")) {
    if (with_interval) abort("For intervals of coefficients, use confint().")
    return(if (type == "nonzero") nonzero(fits) else coefficients_of(fits))
  }
  newx <- newx %or% newdata
  level <- if (with_interval) level
  values <- if (is.null(newx)) {
    lapply(fits, in_sample, level)
  } else {
    lapply(fits, out_of_sample, read_new_tables(object, newx), level)
  }
  part <- function(name) stacked(lapply(values, `[[`, name))
  if (with_interval) sapply(c("fit", "lwr", "upr"), part, simplify = FALSE) else part("fit")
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
  one_of(type, "response", "type")
  stacked(lapply(fits_at(object, s, substitute(s)), function(fit) in_sample(fit)$residuals))
}

coefficients_of <- function(fits) {
  values <- stacked(lapply(fits, `[[`, "coefficients"))
  if (is.matrix(values)) values else sapply(colnames(values), \(k) values[, k, ], simplify = FALSE)
}

nonzero <- function(fits) {
  selected <- lapply(fits, function(fit) {
    chosen <- fit$coefficients[-1, , drop = FALSE] != 0
    apply(chosen, 2, which, simplify = FALSE)
  })
  if (length(selected) == 1) selected[[1]] else selected
}

out_of_sample <- function(fit, data, level = NULL) {
  result <- call_python(
    "predict",
    model = model_to_python(fit), X = predictors_to_python(data), level = to_python(level)
  )
  labelled(result$values, fit, result$subjects %or% data$labels, data$offset)
}

# Predictions and residuals in the order of y, whatever order Python joined the tables in.
in_sample <- function(fit, level = NULL, padded = TRUE) {
  data <- training_data(fit)
  result <- call_python(
    "fitted",
    model = model_to_python(fit), X = predictors_to_python(data), y = responses_to_python(data),
    level = to_python(level)
  )
  rows <- rows_of_y(data, result$subjects %or% data$x$ids)
  values <- lapply(result$values, function(part) part[rows, , drop = FALSE])
  values <- labelled(values, fit, data$y$ids %or% data$labels, data$offset)
  if (padded) lapply(values, stats::naresid, omit = attr(data$frame, "na.action")) else values
}

rows_of_y <- function(data, subjects) {
  ids <- as.character(data$y$ids)
  in_step <- length(ids) == 0 || identical(ids, as.character(subjects))
  if (in_step) seq_len(nrow(data$y$values)) else match(ids, subjects)
}

labelled <- function(values, fit, rows, offset) {
  for (name in setdiff(names(values), "residuals")) {
    if (!is.null(offset)) values[[name]] <- values[[name]] + offset
  }
  lapply(values, `dimnames<-`, list(rows, fit$responses))
}
