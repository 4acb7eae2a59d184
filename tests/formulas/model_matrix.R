# R's design matrices, for test_against_r.py.
library(splines)

# The design at the rows `at`, with levels and knots learnt from the rows `training`.
design <- function(formula, path, training, at) {
  data <- read.csv(path, check.names = FALSE, stringsAsFactors = TRUE)
  frame <- suppressWarnings(model.frame(as.formula(formula), data[training, ], na.action = na.pass))
  terms <- delete.response(terms(frame))
  new <- suppressWarnings(
    model.frame(terms, data[at, ], na.action = na.pass, xlev = .getXlevels(terms, frame))
  )
  model.matrix(terms, new)[, -1, drop = FALSE]
}
