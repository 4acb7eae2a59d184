# Drawing the tables that Python's plot.shapes and plot.risks prepare.

in_order <- function(rows, by) split(rows, factor(by, unique(by)))

plain_axes <- function(xlab, ylab = NULL, x_axis = TRUE) {
  if (x_axis) graphics::axis(1, cex.axis = 0.8)
  graphics::axis(2, cex.axis = 0.8)
  graphics::box(bty = "l")
  graphics::title(xlab = x_label(xlab), ylab = if (!is.null(ylab)) y_label(ylab), cex.lab = 0.9)
}

draw_calibration <- function(content) {
  rows <- content$rows
  curves <- in_order(rows, rows$level)
  shades <- palette_of(length(curves))
  is_chance <- content$label == "chance"
  ends <- range(rows[c("predicted", "lower", "upper")], na.rm = TRUE)
  if (is_chance) ends <- c(0, min(1, 1.1 * ends[2]))
  set_margins(0.8, 0.8, 0.3)
  new_plot(ends, ends)
  observed <- sprintf("observed %s, with its interval", if (is_chance) "share" else "mean")
  plain_axes(paste("predicted", content$label), observed)
  graphics::abline(0, 1, lty = 3, col = "grey40")
  for (i in seq_along(curves)) {
    curve <- curves[[i]]
    graphics::segments(curve$predicted, curve$lower, y1 = curve$upper, col = tint(shades[i], 0.6))
    graphics::lines(curve$predicted, curve$observed, type = "o", pch = 16, col = shades[i])
  }
  graphics::legend(
    "topleft", c(short(names(curves)), "perfect calibration"),
    col = c(shades, "grey40"), lty = c(rep(1, length(curves)), 3), cex = 0.8, bty = "n"
  )
}

draw_decisions <- function(content) {
  curves <- in_order(content$rows, content$rows$level)
  shades <- palette_of(length(curves))
  set_margins(0.8, 0.8, 0.3)
  new_plot(c(0, 1), c(-0.2, 1) * max(0.01, content$rows$model, na.rm = TRUE))
  plain_axes("risk at which one would treat", content$label)
  graphics::abline(h = 0, lty = 3, col = "grey40")
  for (i in seq_along(curves)) {
    graphics::matlines(
      curves[[i]]$threshold, curves[[i]][c("model", "treat_all")],
      lty = 1:2, lwd = 2:1, col = shades[i]
    )
  }
  graphics::legend(
    "topright", c(short(names(curves)), "treat all", "treat none"),
    col = c(shades, "grey40", "grey40"), lty = c(rep(1, length(curves)), 2, 3), cex = 0.8, bty = "n"
  )
}

tint <- function(colour, share) grDevices::adjustcolor(colour, alpha.f = share)

draw_survival <- function(content) {
  rows <- content$rows
  curves <- in_order(rows, rows$curve)
  counts <- if (nrow(content$at_risk) > 0) in_order(content$at_risk, content$at_risk$curve)
  # Groups by risk run from dark blue to orange.
  ordered <- grDevices::hcl.colors(101, "Plasma")[seq(1, 76, length.out = length(curves))]
  shades <- palette_of(length(curves), if (is.null(counts)) colours else ordered)
  kinds <- if (any(rows$observed)) c("mean prediction", content$estimator)
  labels <- c(short(names(curves)), kinds)
  below <- (length(counts) + !is.null(counts)) * 0.8 * graphics::par("csi")
  set_margins(0.8 + below, 0.8, label_inches(labels) + 0.5)
  new_plot(c(0, max(rows$time)), c(0, 1))
  plain_axes(short(content$label), content$chance, x_axis = is.null(counts))
  if (!is.null(counts)) {
    graphics::axis(1, counts[[1]]$time, cex.axis = 0.8)
    margin_text("number at risk", 1, 0.7, line = 3, adj = 0)
  }
  for (i in seq_along(counts)) {
    margin_text(counts[[i]]$n, 1, 0.7, line = 3 + 0.8 * i, at = counts[[i]]$time, col = shades[i])
  }
  for (i in seq_along(curves)) {
    curve <- curves[[i]]
    seen <- curve$observed
    graphics::lines(curve$time[!seen], curve$survival[!seen], lwd = 2, col = shades[i])
    graphics::lines(curve$time[seen], curve$survival[seen], type = "s", lty = 2, col = shades[i])
  }
  side_legend(
    labels,
    col = c(shades, "grey40", "grey40"), lty = c(rep(1, length(curves) + 1), 2),
    lwd = c(rep(2, length(curves) + 1), 1)
  )
}

draw_curves <- function(content, main) {
  content$rows$panel <- content$rows$panel + 1L
  if (nrow(content$rows) == 0) {
    return(draw(content, NULL, main))
  }
  panels <- split(content$rows, content$rows$panel)
  old <- graphics::par(c("mfrow", "cex", "mar", "oma", "mgp", "las", "tcl"))
  on.exit(graphics::par(old))
  graphics::par(mfrow = rev(grDevices::n2mfrow(length(panels))), mgp = c(1.6, 0.4, 0), tcl = -0.3)
  graphics::par(mar = c(3, 2.5, 1.8, 0.8), oma = c(0, 1.5, 2.8, 0), las = 1)
  for (panel in panels) draw_term(panel)
  graphics::mtext(main %or% content$title, 3, line = 0.3, outer = TRUE, cex = 0.85)
  graphics::mtext(y_label(content$label), 2, line = 0.2, outer = TRUE, cex = 0.85, las = 0)
  invisible(content)
}

draw_term <- function(panel) {
  first <- panel[1, ]
  is_discrete <- nzchar(first$level)
  lines <- in_order(panel, panel$given)
  shades <- palette_of(length(lines))
  heights <- range(0, panel$estimate, panel$lower, panel$upper, na.rm = TRUE)
  # Room for the legend.
  if (nzchar(first$given)) heights[2] <- heights[2] + 0.12 * length(lines) * diff(heights)
  new_plot(range(panel$x) + is_discrete * c(-0.4, 0.4), heights)
  plain_axes(short(first$predictor), x_axis = !is_discrete)
  if (is_discrete) graphics::axis(1, lines[[1]]$x, short(lines[[1]]$level), cex.axis = 0.8)
  graphics::abline(h = 0, col = faint)
  for (i in seq_along(lines)) {
    line <- lines[[i]]
    if (is_discrete) {
      line$x <- line$x + 0.1 * (i - (length(lines) + 1) / 2)
      graphics::segments(line$x, line$lower, y1 = line$upper, col = shades[i])
      graphics::points(line$x, line$estimate, pch = 16, col = shades[i])
    } else {
      band <- c(line$lower, rev(line$upper))
      graphics::polygon(c(line$x, rev(line$x)), band, col = tint(shades[i], 0.2), border = NA)
      graphics::lines(line$x, line$estimate, lwd = 2, col = shades[i])
    }
  }
  if (nzchar(first$given)) {
    graphics::legend("topleft", short(names(lines)), col = shades, lwd = 2, cex = 0.75, bty = "n")
  }
  graphics::title(first$heading, font.main = 1, cex.main = 0.85)
}
