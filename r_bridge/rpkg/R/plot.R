#' Figures
#'
#' Base graphics with the content of Python's figures. With many predictors or responses they show
#' the strongest, and the title says so. Coefficients are standardised.
#'
#' @param x A fit, or the result of [infer()], [contrast()], [sensitivity()], [diagnose()] or
#'   [compare()].
#' @param type The figure. The default is `"tuning"` for a tuned fit, and else `"coefficients"`
#'   or `"curves"`.
#'   * `"tuning"`: the score against `lambda_b`, with a curve for each `lambda_c`.
#'   * `"path"`: one response's coefficients as `lambda_b` falls. It needs a tuned fit.
#'   * `"coefficients"`: a heatmap of the selected predictors, by modality. White is zero.
#'   * `"network"`: the residual partial correlations. Red is positive and blue negative.
#'   * `"patterns"`: the modalities that each group of subjects has.
#'   * `"forest"`: the estimates and intervals of [infer()], with an axis for each scale.
#'   * `"volcano"`: for the result of [infer()], one response's p-values against its estimates.
#'   * `"curves"`: each selected term of a fit with a `shape`, with its band.
#'   * `"calibration"`: how often each level or event occurred, against its predicted chance.
#'   * `"survival"`: predicted and Kaplan-Meier curves of groups by risk or, for `newx` alone, each
#'     subject's predicted curve. For a `cause`, cumulative incidence and Aalen-Johansen curves.
#' @param response The response's name or position, where the figure can show one alone.
#' @param newx,newy,weights For `"calibration"` and `"survival"`, the rows to show; with a formula,
#'   `newx` holds both. By default the training rows, which flatter the model: `plot(compare(fit))`
#'   shows held-out ones.
#' @param fit For a forest or volcano plot, the fit. With it, the effects are standardised, and the
#'   covariates come last or are left out.
#' @param predictors For a forest plot, the only rows to show. A factor or a term stands for all its
#'   columns.
#' @param main A title in place of the figure's own.
#' @param xlab,ylab Labels in place of the axes' own.
#' @param col Colours for the curves or marks, recycled. The heatmap and the network take two: for
#'   negative and for positive values.
#' @param ... Limits on what is shown: `max_lines` and `max_labels` (path); `max_predictors` and
#'   `max_responses` (coefficients); `max_responses` and `max_edges` (network); `max_patterns`;
#'   `responses`, `max_rows` and `fdr` (forest); `max_terms` and `level` (curves); `bins`, and
#'   `time` for a fit or `method` for a comparison (calibration); `n_curves` (survival); `cause`
#'   (both); `fdr` and `max_labels` (volcano).
#' @return What was drawn, as data frames, invisibly.
#' @examples
#' nhanes <- load_nhanes()
#' fit <- multidiscom(nhanes$x, nhanes$y, nhanes$modalities, lambda_b = 0.1, lambda_c = 0.05)
#' plot(fit)
#' plot(fit, "network")
#' plot(fit, "patterns")
#' plot(infer(fit), responses = "hdl", max_rows = 10)
#' @export
plot.multidiscom <- function(x, type = NULL, response = NULL, main = NULL, ..., newx = NULL,
                             newy = NULL, weights = NULL, xlab = NULL, ylab = NULL, col = NULL) {
  use_look(xlab, ylab, col)
  usual <- if (is_curved(x)) "curves" else "coefficients"
  if (inherits(x, "cv.multidiscom")) usual <- "tuning"
  type <- one_of(
    type %or% usual,
    c(of_all_responses, "path", "forest", "curves", "calibration", "survival"), "type"
  )
  of_rows <- type %in% c("calibration", "survival")
  if (!is.null(response) && type %in% of_all_responses) {
    abort(sprintf("The %s figure takes no response.", type))
  }
  if (!of_rows && !(is.null(newx) && is.null(newy) && is.null(weights))) {
    abort("Only the calibration and survival figures take newx, newy and weights.")
  }
  response <- chosen_columns(response, if (of_rows) x$responses else latent_names(x), "response")
  if (type != "forest" && length(response) > 1) abort("This figure shows one response.")
  model <- list(model = model_to_python(x))
  switch(type,
    tuning = figure("tuning", draw_tuning, main, x, model, ...),
    path = figure("path", function(content) draw_path(content, x$lambda_b), main, x, model,
      response = as.vector(response), ...
    ),
    coefficients = figure("coefficients", draw_coefficients, main, x, model, ...),
    network = figure("network", draw_network, main, x, model, ...),
    patterns = plot_patterns(x$patterns, main, ...),
    forest = plot_forest(x, main, chosen = response, ...),
    curves = draw_curves(
      call_library("plot.shapes:curve_table", model, response = as.vector(response), ...), main
    ),
    plot_risks(x, type, main, newx, newy, weights, response = as.vector(response), ...)
  )
}

of_all_responses <- c("tuning", "coefficients", "network", "patterns")

plot_risks <- function(fit, type, main, newx, newy, weights, ...) {
  if (is.null(newx) && !is.null(newy)) abort("Pass newx together with newy.")
  left <- intersect(all.vars(fit$design$terms[[2]]), colnames(newx))
  alone <- type == "survival" && !is.null(newx) && is.null(newy) && length(left) == 0
  if (type == "calibration" && !is.null(newx) && is.null(newy) && is.null(fit$design)) {
    abort("Pass newy together with newx.")
  }
  data <- if (alone) read_new_tables(fit, newx) else training_data(fit, newx, newy)
  given <- if (alone) list(X = predictors_to_python(data)) else xy_to_python(data)
  given$sample_weight <- per_row_to_python(weights %or% data$rows$weights, data, "weights")
  given[[if (type == "survival") "model" else "source"]] <- model_to_python(fit)
  content <- call_library(paste0("plot.risks:", type), given, ...)
  if (is.null(newx)) content$title <- paste0(content$title, ", training rows")
  draw(content, if (type == "survival") draw_survival else draw_calibration, main)
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_comparison <- function(x, response = NULL, main = NULL, ..., xlab = NULL,
                                        ylab = NULL, col = NULL) {
  use_look(xlab, ylab, col)
  response <- as.vector(chosen_columns(response, names(x$measures), "response"))
  content <- call_python(
    "held_out_calibration",
    held_out = table_to_python(as_table(x$predictions, "predictions", "V")),
    measures = to_python(x$measures),
    choices = to_python(named_settings(list(response = response, ...)))
  )
  draw(content, draw_calibration, main)
}

plot_forest <- function(fit, main, chosen, ..., responses = chosen) {
  plot(infer(fit), fit = fit, main = main, responses = responses, ...)
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_inference <- function(x, fit = NULL, main = NULL, ..., predictors = NULL,
                                       type = "forest", response = NULL, xlab = NULL, ylab = NULL,
                                       col = NULL) {
  use_look(xlab, ylab, col)
  given <- list(
    inference = effects_to_python(x, fit),
    model = if (!is.null(fit)) model_to_python(fit)
  )
  if (one_of(type, c("forest", "volcano"), "type") == "volcano") {
    if (!is.null(predictors)) abort("A volcano plot shows every row of the table. Subset it first.")
    chosen <- as.vector(chosen_columns(response %or% 1, unique(x$response), "response"))
    content <- call_library("plot.volcanoes:volcano_table", given, response = chosen, ...)
    return(draw(with_r_names(content, fit), draw_volcano, main))
  }
  if (!is.null(response)) abort("A forest plot takes responses, not response.")
  wholes <- if (is.null(fit)) attr(x, "wholes") else wholes_of(fit)
  predictors <- unlist(lapply(predictors, function(name) wholes[[as.character(name)]] %or% name))
  fdr <- list(...)$fdr %or% 0.05
  figure(
    "forest", function(content) draw_forest(content, fdr), main, fit, given,
    predictors = translated(predictors, fit$python_names), ...
  )
}

#' @rdname plot.multidiscom
#' @export
plot.multidiscom_diagnosis <- function(x, main = NULL, ..., xlab = NULL, ylab = NULL, col = NULL) {
  use_look(xlab, ylab, col)
  plot_patterns(x$patterns, main, ...)
}

plot_patterns <- function(patterns, main, ...) {
  table <- table_to_python(as_table(patterns, "patterns", "V"))
  limits <- to_python(named_settings(list(...)))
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
