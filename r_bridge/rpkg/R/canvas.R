# The margins, axes and labels that the figures share.

# A plot method's xlab, ylab and col hold until it returns.
use_look <- function(xlab, ylab, col, frame = parent.frame()) {
  if (!is.null(col)) as_input_error(grDevices::col2rgb(col))
  old <- session$look
  session$look <- list(xlab = xlab %or% old$xlab, ylab = ylab %or% old$ylab, col = col %or% old$col)
  do.call(on.exit, list(as.call(list(\() session$look <- old)), add = TRUE), envir = frame)
}

palette_of <- function(count, usual = colours) rep_len(session$look$col %or% usual, count)

x_label <- function(usual) session$look$xlab %or% usual

y_label <- function(usual) session$look$ylab %or% usual

# A long name keeps both ends, where names tend to differ.
short <- function(names) sub("^(.{15}).{4,}(.{14})$", "\\1...\\2", names)

label_inches <- function(names) {
  width <- max(0, graphics::strwidth(short(names), "inches", cex = 0.8)) + 0.25
  min(width, 0.3 * min(graphics::par("fin")))
}

set_margins <- function(bottom, left, right) graphics::par(mai = c(bottom, left, 0.7, right))

new_plot <- function(xlim, ylim, ...) {
  graphics::plot.new()
  graphics::plot.window(xlim, ylim, ...)
}

# The text size, at most 0.8, at which this many labels fit along one side.
fitting_size <- function(count, side = 2) {
  min(0.8, graphics::par("pin")[side] / count / graphics::par("csi") * 1.1)
}

margin_text <- function(text, side, size, ...) {
  graphics::mtext(text, side, cex = size * graphics::par("cex"), ...)
}

name_rows <- function(names) {
  margin_text(short(names), 2, fitting_size(length(names)), at = seq_along(names), line = 0.3)
}

name_groups <- function(groups, above = 0, size = fitting_size(length(groups))) {
  runs <- rle(groups)
  ends <- above + cumsum(runs$lengths)
  graphics::abline(h = ends[-length(ends)] + 0.5, col = "grey40")
  middles <- ends - (runs$lengths - 1) / 2
  margin_text(short(runs$values), 4, size, at = middles, line = 0.3)
}

footnote <- function(text) margin_text(text, 1, 0.8, line = graphics::par("mar")[1] - 1.3)

# The label of rows that have names in place of an axis, and the inches that it takes.
sidenote <- function(usual = NULL) {
  text <- y_label(usual)
  if (!is.null(text)) margin_text(text, 2, 0.8, line = graphics::par("mar")[2] - 1.2, las = 0)
}

sidenote_inches <- function(usual = NULL) if (is.null(y_label(usual))) 0 else 0.3

side_legend <- function(labels, ...) {
  x <- graphics::grconvertX(1, "nfc")
  y <- graphics::grconvertY(1, "npc")
  graphics::legend(x, y, labels, xjust = 1, bty = "n", cex = 0.8, xpd = NA, ...)
}

# `fills` runs along each row in turn, from the top.
draw_cells <- function(fills, rows, columns, right, label = NULL) {
  set_margins(label_inches(columns) + 0.25, label_inches(rows) + sidenote_inches(label), right)
  new_plot(c(0.5, length(columns) + 0.5), c(length(rows) + 0.5, 0.5), xaxs = "i", yaxs = "i")
  x <- rep(seq_along(columns), length(rows))
  y <- rep(seq_along(rows), each = length(columns))
  graphics::rect(x - 0.5, y - 0.5, x + 0.5, y + 0.5, col = fills, border = "grey95")
  name_rows(rows)
  sidenote(label)
  size <- fitting_size(length(columns), side = 1)
  margin_text(short(columns), 1, size, at = seq_along(columns), line = 0.3, las = 2)
}

# lambda_b falls from left to right, so the model grows as one reads.
penalty_plot <- function(lambdas, values, label, right) {
  set_margins(0.8, 0.95, right)
  scale <- if (min(lambdas) > 0) "x" else ""
  new_plot(rev(range(lambdas)), range(values, finite = TRUE), log = scale)
  graphics::axis(1, cex.axis = 0.8)
  graphics::axis(2, cex.axis = 0.8)
  graphics::box(bty = "l")
  graphics::title(xlab = x_label(expression(lambda[B])))
  graphics::title(ylab = y_label(label), line = 3.2, cex.lab = 0.9)
}
