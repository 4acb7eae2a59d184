# Drawing the tables that Python's plot.tables prepares.

# Okabe and Ito's colours, which stay distinct under colour blindness.
colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
faint <- "grey85"
signs <- c("#2166AC", "#B2182B")

draw_patterns <- function(content) {
  rows <- content$rows
  counts <- prettyNum(rows$n[!duplicated(rows$pattern)], big.mark = ",")
  fills <- ifelse(rows$present, palette_of(1), faint)
  draw_cells(fills, counts, unique(rows$modality), right = 0.3, label = "subjects")
  footnote(x_label("grey: absent"))
}

# For values from -1 to 1. Only zero is white: the smallest effect already has a tint.
effect_colours <- function(values) {
  shades <- grDevices::colorRampPalette(append(palette_of(2, signs), "white", 1))(101)
  shades[51 + sign(values) * round(8 + 42 * abs(values))]
}

draw_coefficients <- function(content) {
  rows <- content$rows
  predictors <- rows[!duplicated(rows$predictor), ]
  top <- max(abs(rows$standardized))
  right <- label_inches(predictors$modality) + 0.9
  fills <- effect_colours(rows$standardized / top)
  draw_cells(fills, predictors$predictor, unique(rows$response), right)
  name_groups(predictors$modality)
  steps <- c(1, 0.5, 0, -0.5, -1)
  side_legend(signif(top * steps, 2), fill = effect_colours(steps), border = faint)
  footnote(x_label(content$label))
}

# The panels share one plot, in which each has its own axis below its rows.
draw_forest <- function(content, fdr) {
  rows <- content$rows
  panel <- match(rows$axis, unique(rows$axis))
  set_margins(0.5, label_inches(rows$label) + sidenote_inches(), label_inches(rows$response))
  inches <- graphics::par("pin")[2]
  gap <- 0.55 * nrow(rows) / max(inches - 0.55 * max(panel), 0.5)
  rows$at <- seq_len(nrow(rows)) + gap * (panel - 1)
  heights <- c(max(rows$at) + 0.5 + gap, 0.5)
  new_plot(0:1, heights, yaxs = "i")
  size <- fitting_size(heights[1])
  for (own in split(rows, panel)) {
    null <- as.numeric(own$is_ratio[1])
    scale <- if (null == 1) "x" else ""
    graphics::plot.window(range(null, own$lower, own$upper), heights, log = scale, yaxs = "i")
    bottom <- max(own$at) + 0.5
    graphics::axis(1, pos = bottom, cex.axis = 0.8, mgp = c(0, 0.3, 0))
    middle <- graphics::grconvertX(0.5, "npc")
    graphics::text(middle, bottom + 0.7 * gap, x_label(own$axis[1]), cex = 0.8, xpd = NA)
    graphics::segments(null, min(own$at) - 0.5, y1 = bottom, lty = 2, col = "grey40")
    graphics::segments(own$lower, own$at, own$upper, col = palette_of(1), lwd = 1.5)
    fills <- ifelse(own$significant, palette_of(1), "white")
    graphics::points(own$estimate, own$at, pch = 21, col = palette_of(1), bg = fills)
    margin_text(short(own$label), 2, size, at = own$at, line = 0.3)
    name_groups(own$response, own$at[1] - 1, size)
  }
  sidenote()
  footnote(sprintf("(filled: q <= %g%s)", fdr, content$label))
}

draw_volcano <- function(content) {
  rows <- content$rows
  set_margins(0.8, 0.8, 0.3)
  new_plot(grDevices::extendrange(c(0, rows$estimate), f = 0.2), range(0, rows$height))
  plain_axes(content$label, expression(-log[10] ~ p))
  graphics::abline(v = 0, col = faint)
  shades <- ifelse(rows$significant, effect_colours(sign(rows$estimate)), "grey60")
  graphics::points(rows$estimate, rows$height, pch = 16, cex = 0.6, col = shades)
  named <- rows[rows$labelled, ]
  if (nrow(named) > 0) {
    sides <- ifelse(named$estimate < 0, 2, 4)
    graphics::text(named$estimate, named$height, short(named$predictor), pos = sides, cex = 0.7)
  }
}

draw_tuning <- function(content) {
  rows <- content$rows
  own <- rows[rows$chosen_setting, ]
  curves <- split(own, own$curve)
  lambda_c <- vapply(curves, function(curve) curve$lambda_c[1], 1)
  shades <- palette_of(length(curves), grDevices::hcl.colors(length(curves) + 1))
  shades <- shades[rank(lambda_c, ties.method = "first")]
  best <- rows[rows$chosen, ]
  band <- rows[rows$curve == best$curve, ]
  edge <- c(band$score - band$std_error, rev(band$score + band$std_error))
  penalty_plot(rows$lambda_b, c(own$score, edge), content$label, right = 1)
  graphics::polygon(c(band$lambda_b, rev(band$lambda_b)), edge, col = "grey93", border = NA)
  others <- rows[!rows$chosen_setting, ]
  for (curve in split(others, others$curve)) {
    graphics::lines(curve$lambda_b, curve$score, col = "grey75", lwd = 0.7)
  }
  for (i in seq_along(curves)) {
    graphics::lines(score ~ lambda_b, curves[[i]], type = "o", pch = 20, cex = 0.5, col = shades[i])
  }
  graphics::points(best$lambda_b, best$score, pch = 8, cex = 1.5, lwd = 2, col = colours[2])
  listed <- order(lambda_c)[unique(round(seq(1, length(curves), length.out = 10)))]
  side_legend(
    signif(lambda_c[listed], 3),
    col = shades[listed], lwd = 2, seg.len = 1, title = expression(lambda[C])
  )
}

draw_path <- function(content, lambda_b) {
  rows <- content$rows
  modalities <- unique(rows$modality)
  rows$colour <- palette_of(length(modalities))[match(rows$modality, modalities)]
  ends <- rows[rows$labelled & rows$lambda_b == min(rows$lambda_b), ]
  right <- label_inches(ends$predictor) + 0.2
  penalty_plot(rows$lambda_b, rows$standardized, content$label, right)
  for (line in split(rows, rows$predictor)) {
    width <- if (line$labelled[1]) 2 else 0.6
    graphics::lines(line$lambda_b, line$standardized, col = line$colour[1], lwd = width)
  }
  graphics::abline(v = lambda_b, lty = 2, col = "grey30")
  if (nrow(ends) > 0) name_line_ends(ends[order(ends$standardized), ])
  if (length(modalities) <= length(colours)) {
    corner <- if (sum(range(rows$standardized)) < 0) "bottomleft" else "topleft"
    shades <- palette_of(length(modalities))
    graphics::legend(corner, short(modalities), col = shades, lwd = 2, cex = 0.8, bty = "n")
  }
}

name_line_ends <- function(ends) {
  steps <- 1.7 * graphics::strheight("M", cex = 0.8) * seq_len(nrow(ends))
  places <- stats::isoreg(ends$standardized - steps)$yf + steps
  x <- graphics::grconvertX(1.02, "npc")
  graphics::segments(ends$lambda_b, ends$standardized, x, places, col = "grey60", xpd = NA)
  graphics::text(x, places, short(ends$predictor), adj = 0, cex = 0.8, col = ends$colour, xpd = NA)
}

draw_network <- function(content) {
  nodes <- content$nodes
  edges <- content$edges[rev(seq_len(nrow(content$edges))), ]
  few <- nrow(nodes) <= 12
  room <- label_inches(nodes$response)
  margins <- c(0.4, room + sidenote_inches(), 0.7, room)
  graphics::par(mai = margins + if (few) 0 else c(room, 0, room, 0) * 0.6)
  new_plot(c(-1.1, 1.1), c(-1.1, 1.1), asp = 1)
  sidenote()
  values <- edges$partial_correlation
  graphics::segments(
    edges$x1, edges$y1, edges$x2, edges$y2,
    col = palette_of(2, signs)[1 + (values > 0)],
    lwd = 0.5 + 5 * abs(values) / max(abs(values), 0)
  )
  if (few && nrow(edges) %in% 1:10) {
    # Off centre, because diameters all cross there.
    at <- 0.62 * edges[c("x1", "y1")] + 0.38 * edges[c("x2", "y2")]
    graphics::points(at, pch = 16, cex = 4.5, col = "white")
    graphics::text(at, labels = signif(values, 2), cex = 0.75)
  }
  graphics::points(nodes$x, nodes$y, pch = 16, cex = if (few) 2 else 1, col = "grey25")
  for (i in seq_len(nrow(nodes))) {
    graphics::text(
      1.08 * nodes$x[i], 1.08 * nodes$y[i], short(nodes$response[i]),
      adj = c(nodes$x[i] < 0, 0.5), srt = if (few) 0 else atan(nodes$y[i] / nodes$x[i]) * 180 / pi,
      cex = if (few) 0.8 else 0.6, xpd = NA
    )
  }
  if (nrow(edges) == 0) {
    footnote(x_label("no edges"))
  } else {
    key <- if (is.null(session$look$col)) "red: positive, blue: negative; " else ""
    footnote(x_label(sprintf("%sfrom %.2g to %.2g", key, min(values), max(values))))
  }
}
