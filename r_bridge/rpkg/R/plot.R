#' Figures
#'
#' Base graphics with the content of Python's figures. With many predictors or responses they show
#' the strongest, and the title says so. Coefficients are standardised.
#'
#' @param x A fit, or the result of [infer()] or [diagnose()].
#' @param type The figure. The default is `"tuning"` for a tuned fit, and else `"coefficients"`.
#'   * `"tuning"`: the score against `lambda_b`, with a curve for each `lambda_c`.
#'   * `"path"`: one response's coefficients as `lambda_b` falls. It needs a tuned fit.
#'   * `"coefficients"`: a heatmap of the selected predictors, by modality. White is zero.
#'   * `"network"`: the residual partial correlations. Red is positive and blue negative.
#'   * `"patterns"`: the modalities that each group of subjects has.
#'   * `"forest"`: the estimates and intervals of [infer()].
#' @param response For `"path"` or `"forest"`, the response's name or position.
#' @param fit For a forest plot, the fit. With it, the effects are standardised and the
#'   covariates come last.
#' @param predictors For a forest plot, the only rows to show. A factor or a term stands for all its
#'   columns.
#' @param main A title in place of the figure's own.
#' @param ... Limits on what is shown: `max_lines` and `max_labels` (path); `max_predictors` and
#'   `max_responses` (coefficients); `max_responses` and `max_edges` (network); `max_patterns`;
#'   `responses`, `max_rows` and `fdr` (forest).
#' @return What was drawn, as data frames, invisibly.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$x, nhanes$y, nhanes$modalities, lambda_b = 0.1, lambda_c = 0.05)
#' plot(fit)
#' plot(fit, "network")
#' plot(fit, "patterns")
#' plot(infer(fit), responses = "hdl", max_rows = 10)
#' @export
plot.multidiscom <- function(x, type = NULL, response = NULL, main = NULL, ...) {
  type <- one_of(
    type %or% if (inherits(x, "cv.multidiscom")) "tuning" else "coefficients",
    c("tuning", "path", "coefficients", "network", "patterns", "forest"), "type"
  )
  if (!is.null(response) && !type %in% c("path", "forest")) {
    abort("Only the path and the forest plot take a response.")
  }
  response <- chosen_columns(response, x$responses, "response")
  if (type == "path" && length(response) > 1) abort("A path shows one response.")
  model <- list(model = model_to_python(x))
  switch(type,
    tuning = figure("tuning", draw_tuning, main, x, model, ...),
    path = figure("path", function(content) draw_path(content, x$lambda_b), main, x, model,
      response = as.vector(response), ...
    ),
    coefficients = figure("coefficients", draw_coefficients, main, x, model, ...),
    network = figure("network", draw_network, main, x, model, ...),
    patterns = plot_patterns(x$patterns, main, ...),
    forest = plot_forest(x, main, chosen = response, ...)
  )
}

plot_forest <- function(fit, main, chosen, ..., responses = chosen) {
  plot(infer(fit), fit = fit, main = main, responses = responses, ...)
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_inference <- function(x, fit = NULL, main = NULL, ..., predictors = NULL) {
  wholes <- if (is.null(fit)) attr(x, "wholes") else wholes_of(fit)
  predictors <- unlist(lapply(predictors, function(name) wholes[[as.character(name)]] %or% name))
  needed <- c("predictor", "response", "estimate", "lower", "upper", "p_value", "q_value")
  table <- as.data.frame(x)[intersect(needed, names(x))]
  table$predictor <- translated(table$predictor, fit$python_names)
  given <- list(
    inference = table_to_python(as_table(table, "x", "V")),
    model = if (!is.null(fit)) model_to_python(fit)
  )
  fdr <- list(...)$fdr %or% 0.05
  figure(
    "forest", function(content) draw_forest(content, fdr), main, fit, given,
    predictors = translated(predictors, fit$python_names), ...
  )
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_diagnosis <- function(x, main = NULL, ...) plot_patterns(x$patterns, main, ...)

plot_patterns <- function(patterns, main, ...) {
  table <- table_to_python(as_table(patterns, "patterns", "V"))
  limits <- lapply(named_settings(list(...)), to_python)
  content <- call_python("pattern_figure", patterns = table, limits = limits)
  draw(content, draw_patterns, main)
}

figure <- function(name, painter, main, fit, converted, ...) {
  content <- call_library(paste0("plot.tables:", name), converted, ...)
  draw(with_r_names(content, fit), painter, main)
}

draw <- function(content, painter, main) {
  old <- graphics::par(mai = graphics::par("mai"), mgp = c(2.2, 0.6, 0), las = 1, tcl = -0.3)
  on.exit(graphics::par(old))
  if (nrow(content$rows %or% content$nodes) == 0) {
    graphics::plot.new()
    graphics::text(0.5, 0.5, "Nothing to show.")
  } else {
    painter(content)
  }
  graphics::title(main %or% content$title, font.main = 1, cex.main = 0.95)
  invisible(content)
}
