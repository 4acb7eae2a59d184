# The glmnet side of outcomes.py: fits each task in a folder, and writes its predictions there.
suppressMessages(library(glmnet))
folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) as.matrix(read.csv(file.path(folder, name)))
x <- read("x.csv")
y <- read("y.csv")
new <- read("new.csv")
family <- commandArgs(trailingOnly = TRUE)[2]

means <- colMeans(x, na.rm = TRUE)
filled <- function(values) ifelse(is.na(values), rep(means, each = nrow(values)), values)
pipelines <- list(ridge = 0, elastic_net = 0.5, lasso = 1)
if (length(commandArgs(trailingOnly = TRUE)) > 2) pipelines$complete_lasso <- 1
for (name in names(pipelines)) {
  rows <- complete.cases(y) & (name != "complete_lasso" | complete.cases(x))
  # glmnet refuses a time of zero, and a Cox model sees only the order.
  first <- y[rows, 1]
  response <- if (family == "cox") survival::Surv(first + 1, y[rows, 2]) else factor(first)
  set.seed(1)
  fit <- suppressWarnings(
    cv.glmnet(filled(x)[rows, ], response, family = family, alpha = pipelines[[name]], nfolds = 5)
  )
  predicted <- predict(fit, filled(new), s = "lambda.min", type = "response")
  path <- file.path(folder, paste0(name, ".out"))
  write.csv(matrix(predicted, nrow(new)), path, row.names = FALSE)
}
