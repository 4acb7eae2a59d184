#' The data and the likelihood of a fit
#'
#' These follow [lm()]. All but `terms()`, `formula()` and `nobs()` need the data kept in the fit.
#'
#' `logLik()` is the normal log-likelihood of the observed responses, given the observed predictors.
#' Its degrees of freedom count the intercepts and the non-zero entries of the coefficients and of
#' the precision's upper triangle. Each row's term is multiplied by its weight, and sampling weights
#' are first scaled to a mean of one. Without penalty or weights and for one response, it is
#' `lm()`'s, and for a binary response or a count `glm()`'s. Thresholds count in place of an
#' intercept, and a fixed scale does not count. A survival time has a full likelihood, which is not
#' comparable with the partial one of `coxph()`.
#'
#' @param x,object,formula A fit from [multidiscom()] or [cv.multidiscom()].
#' @param use.fallback Accepted for callers such as [step()]. The count is never a guess.
#' @param ... Any other argument is an error.
#' @return `nobs()`: the number of rows with an observed response and a positive weight; for
#'   a fit from a model file or from [fit_chunks()], the number of rows.
#'   `model.frame()`: the formula's frame, or else `y` beside the tables of `x`, in the order of
#'   `y`. `model.matrix()`, `terms()` and `formula()` need a fit from a formula.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(hdl ~ age + log(bmi), cbind(nhanes$x, nhanes$y), lambda_b = 0)
#' nobs(fit)
#' head(model.frame(fit))
#' AIC(fit)
#' @importFrom stats coef confint fitted formula logLik model.frame nobs predict residuals terms
#' @importFrom stats model.matrix vcov weights
#' @export
model.frame.multidiscom <- function(formula, ...) {
  refuse_dots(...)
  data <- training_data(formula)
  data$frame %or% side_by_side(data, data$y$ids %or% data$labels)
}

#' @rdname model.frame.multidiscom
#' @export
model.matrix.multidiscom <- function(object, ...) {
  terms <- stats::terms(object, ...)
  frame <- training_data(object)$frame %or% abort("This fit kept no model frame. Fit it again.")
  used <- which(rowSums(attr(terms, "factors")) > 0)
  factors <- names(Filter(\(v) is_text(v) || is.logical(v), frame[used]))
  contrasts <- sapply(factors, simplify = FALSE, function(name) {
    object$design$contrasts[[name]] %or% "contr.treatment"
  })
  stats::model.matrix(terms, frame, if (length(contrasts) > 0) contrasts)
}

#' @rdname model.frame.multidiscom
#' @export
terms.multidiscom <- function(x, ...) {
  refuse_dots(...)
  x$design$terms %or% abort("This fit has no formula: it came from x and y, or from a model file.")
}

#' @rdname model.frame.multidiscom
#' @export
formula.multidiscom <- function(x, ...) {
  attr(stats::terms(x), "whole") %or% stats::formula(stats::terms(x))
}

#' @rdname model.frame.multidiscom
#' @export
weights.multidiscom <- function(object, ...) {
  refuse_dots(...)
  data <- training_data(object)
  stats::napredict(attr(data$frame, "na.action"), along_y(data$rows$weights, data))
}

#' @rdname model.frame.multidiscom
#' @export
nobs.multidiscom <- function(object, use.fallback = FALSE, ...) {
  refuse_dots(...)
  object[["nobs"]] %or% if (is.null(object[["data"]])) object$n_samples else count_rows(object$data)
}

#' @rdname model.frame.multidiscom
#' @export
logLik.multidiscom <- function(object, ...) {
  refuse_dots(...)
  data <- training_data(object)
  model <- model_to_python(object)
  value <- call_python("log_likelihood", model = model, data = data_to_python(data))
  n <- stats::nobs(object)
  if (!is.null(data$rows$weights)) {
    counted <- has_outcome(data, object$settings[["missing"]], marks_of(object))
    total <- sum(along_y(data$rows$weights, data)[counted])
    if (identical(object$settings$weight_type, "frequency")) n <- total
    value <- value * n / total
  }
  free <- call_python("n_parameters", model = model)
  structure(value, df = free, nobs = n, class = "logLik")
}

count_rows <- function(data, missing = NULL, marks = NULL) {
  sum(has_outcome(data, missing, marks) & (along_y(data$rows$weights, data) %or% 1) > 0)
}

has_outcome <- function(data, missing, marks) {
  if (!is.null(data$design)) missing <- NULL
  y <- as.data.frame(data$y$values)
  seen <- Map(function(column, name) {
    !is.na(without_codes(without_blanks(column), codes_of(missing, name)))
  }, y, data$y$names)
  names(seen) <- data$y$names
  for (name in names(marks)) seen[[name]] <- Reduce(`&`, seen[c(name, marks[[name]])])
  Reduce(`|`, seen[!names(seen) %in% unlist(marks)])
}

# Weights, groups or folds in the order of y.
along_y <- function(values, data) {
  values <- plain_column(values)
  if (is_by_name(values, data)) {
    return(unname(values[as.character(data$y$ids)]))
  }
  if (data$joined) values else values[rows_of_y(data, data$x$ids)]
}

# The tables of x, after y if there is one, with a row for each of `subjects`.
side_by_side <- function(data, subjects) {
  tables <- c(if (!is.null(data$y)) list(data$y), if (data$joined) data$x else list(data$x))
  frames <- lapply(unname(tables), function(table) {
    frame <- stats::setNames(as.data.frame(table$values), table$names)
    in_step <- is.null(table$ids) || identical(as.character(table$ids), as.character(subjects))
    as.list(if (in_step) frame else frame[match(subjects, table$ids), , drop = FALSE])
  })
  ids <- if (!is.null(data$id) && data$id != "row.names") stats::setNames(list(subjects), data$id)
  frame <- list2DF(c(ids, do.call(c, frames)))
  if (is.null(ids) && !is.null(subjects)) rownames(frame) <- make.unique(as.character(subjects))
  frame
}

#' @importFrom generics augment
#' @export
generics::augment

#' The data with predictions beside them
#'
#' A method for broom's generic.
#'
#' @inheritParams predict.multidiscom
#' @param x A fit from [multidiscom()] or [cv.multidiscom()].
#' @param data The table to add the columns to, with a row for each row of the fit. By default,
#'   [model.frame()].
#' @param newdata New predictors, in the form used for the fit.
#' @param conf.level The intervals' coverage.
#' @return A data frame with `.fitted`, with `.resid` unless there are new data, and with `.lower`
#'   and `.upper` if asked. With several responses each has a suffix, as in `.fitted_hdl`. A
#'   response with levels also has its predicted label, `.class`.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(hdl ~ age + log(bmi), cbind(nhanes$x, nhanes$y))
#' head(augment(fit, interval = "prediction"))
#' @method augment multidiscom
#' @export
augment.multidiscom <- function(x, data = NULL, newdata = NULL, interval = "none",
                                conf.level = 0.95, s = NULL, ...) {
  refuse_dots(...)
  if (!is.null(data) && !is.null(newdata)) abort("Give data or newdata, not both.")
  level <- if (one_of(interval, c("none", "prediction"), "interval") == "prediction") conf.level
  fit <- one_fit_at(x, s, substitute(s))
  request <- prediction_request(fit, "response", level)
  if (is.null(newdata)) {
    padded <- !is.null(data)
    predicted <- function(request) in_sample(fit, request, padded)
    data <- data %or% with_labelled_responses(stats::model.frame(fit))
  } else {
    tables <- read_new_tables(fit, newdata)
    predicted <- function(request) out_of_sample(fit, tables, request)
    if (is.data.frame(newdata) && !isTRUE(fit$transpose)) data <- newdata
  }
  values <- predicted(request)
  data <- data %or% side_by_side(tables, rownames(values$fit))
  if (NROW(data) != nrow(values$fit)) {
    abort(sprintf("data has %d rows but the fit has %d.", NROW(data), nrow(values$fit)))
  }
  if (!is.data.frame(data)) data <- as.data.frame(data)
  attr(data, "terms") <- NULL
  columns <- c(fit = ".fitted", lwr = ".lower", upr = ".upper", residuals = ".resid")
  suffixes <- if (ncol(values$fit) > 1) paste0("_", colnames(values$fit))
  for (part in intersect(names(columns), names(values))) {
    data[paste0(columns[[part]], suffixes)] <- as.data.frame(unname(values[[part]]))
  }
  labels <- if (length(fit$levels) > 0) predicted(prediction_request(fit, "class"))$fit
  for (name in colnames(labels)) {
    column <- paste0(".class", if (length(fit$responses) > 1) paste0("_", name))
    is_graded <- fit$families[[name]] == "ordinal"
    data[[column]] <- factor(unname(labels[, name]), fit$levels[[name]], ordered = is_graded)
  }
  data
}
