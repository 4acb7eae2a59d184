# The argument `s`: the fit at other values of lambda_b.

# A list with a fit for each value. `written` is the code that gave `s`.
fits_at <- function(fit, s, written = NULL) {
  if (is.null(s) && is.call(written) && identical(written[[1]], quote(`$`))) {
    abort(sprintf("%s is NULL. Give s as a number or \"lambda.1se\".", deparse1(written)))
  }
  if (is.null(s)) {
    return(list(fit))
  }
  rules <- if (inherits(fit, "cv.multidiscom")) c("lambda.min", "lambda.1se")
  if (length(s) == 0 || !((is.numeric(s) && all(is.finite(s))) || all(s %in% rules))) {
    abort("s must be numbers or, for a tuned fit, \"lambda.min\" or \"lambda.1se\".")
  }
  labels <- names(s) %or% if (is.numeric(s)) paste0("s=", signif(s, 4)) else s
  stats::setNames(lapply(unname(s), fit_at, fit = fit), labels)
}

one_fit_at <- function(fit, s, written = NULL) {
  if (length(s) > 1) abort("s must be one value here.")
  fits_at(fit, s, written)[[1]]
}

fit_at <- function(fit, s) {
  if (identical(s, fit$lambda_b) || identical(s, paste0("lambda.", fit[["rule"]]))) {
    return(fit)
  }
  for (rule in c("lambda.min", "lambda.1se")) if (identical(s, fit[[rule]])) s <- rule
  data <- training_data(fit)
  if (is.character(s)) {
    fit$settings$rule <- sub("lambda.", "", s, fixed = TRUE)
    return(suppressMessages(
      fit_model("cv.multidiscom", fit$settings, data, fit$call, keep_data = TRUE),
      "multidiscom_message"
    ))
  }
  moved <- call_python(
    "refit",
    model = model_to_python(fit), lambda_b = to_python(s), data = data_to_python(data)
  )
  with_origin(as_fit(moved, data$design), data, fit$settings, fit$call, keep_data = TRUE)
}

# Matrices at several values of s. As in glmnet, they are the last dimension.
stacked <- function(matrices) {
  first <- matrices[[1]]
  if (length(matrices) == 1) {
    return(first)
  }
  names <- list(rownames(first), colnames(first), names(matrices))
  values <- array(unlist(matrices), c(dim(first), length(matrices)), names)
  if (ncol(first) == 1) array(values, dim(values)[-2], names[-2]) else values
}
