# Makes survreg.csv and survreg.json: Rscript survreg.R, in this folder. The data are simulated.
library(survival)
set.seed(1)
n <- 120
data <- data.frame(x1 = round(rnorm(n), 2), x2 = round(rexp(n), 2))
data$y <- round(20 + 3 * data$x1 - 2 * data$x2 + rnorm(n, sd = 2), 2)
write.csv(data, "survreg.csv", row.names = FALSE)
fit <- function(lower, upper) {
  data$from <- ifelse(data$y <= lower, NA, pmin(data$y, upper))
  data$to <- ifelse(data$y >= upper, NA, pmax(data$y, lower))
  found <- survreg(Surv(from, to, type = "interval2") ~ x1 + x2, data, dist = "gaussian")
  unname(c(coef(found), found$scale, found$loglik[2]))
}
answers <- list(left = fit(17, Inf), right = fit(-Inf, 20), both = fit(16, 21))
writeLines(jsonlite::toJSON(answers, digits = 10), "survreg.json")
