# Simulates questions.csv, and stores R's answers in questions.json. Run it in this folder.
library(survival)
set.seed(23)
n <- 360
d <- data.frame(stratum = rep(1:12, each = 30), psu = rep(1:2, each = 15), age = rnorm(n, 50, 10))
d$sex <- sample(c("f", "m"), n, replace = TRUE)
d$dose <- 2 + 0.03 * (d$age - 50) + rnorm(n, sd = 0.8)
d$marker <- rnorm(n) + 0.5 * d$dose + rnorm(12, sd = 0.7)[d$stratum]
d$w <- runif(n, 1, 3)
shared <- rnorm(24, sd = 0.3)[2 * d$stratum + d$psu - 2] + rnorm(12, sd = 0.5)[d$stratum] * d$marker
eta <- (0.4 + 0.4 * (d$sex == "m")) * (d$dose - 2) + 0.02 * (d$age - 50) + 0.5 * shared
d$y <- 10 + eta + rnorm(n)
d$ill <- rbinom(n, 1, plogis(eta - 0.5))
d$falls <- rpois(n, exp(eta / 2))
ends <- rexp(n, exp(eta))
d$days <- pmin(ends, 2)
d$died <- as.integer(ends < 2)
d <- rapply(d, round, "numeric", how = "replace", digits = 4)
write.csv(d, "questions.csv", row.names = FALSE)

models <- function(right) {
  list(
    y = lm(reformulate(right, "y"), d),
    ill = glm(reformulate(right, "ill"), binomial, d),
    falls = glm(reformulate(right, "falls"), poisson, d)
  )
}
screen <- sapply(c("dose", "marker"), simplify = FALSE, function(name) {
  right <- c(name, "age", "sex")
  cox <- coxph(reformulate(right, "Surv(days, died)"), d, robust = TRUE)
  found <- lapply(models(right), \(m) c(coef(m)[[2]], sqrt(sandwich::vcovHC(m, "HC2")[2, 2])))
  c(found, list(days = c(coef(cox)[[1]], sqrt(vcov(cox)[1, 1]))))
})

contrasts <- lapply(models(c("dose * sex", "I(dose^2)", "age", "marker")), function(m) {
  ask <- function(comparison, by, ...) {
    found <- marginaleffects::avg_comparisons(
      m,
      variables = list(dose = c(1, 3)), comparison = comparison, by = by, newdata = d,
      vcov = sandwich::vcovHC(m, "HC2"), ...
    )
    as.data.frame(found)[c("estimate", "std.error")]
  }
  list(
    difference = ask("differenceavg", TRUE), log_ratio = ask("lnratioavg", TRUE),
    by_sex = ask("differenceavg", "sex"),
    between = ask("differenceavg", "sex", hypothesis = "b2 - b1 = 0")
  )
})

design <- survey::svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
surveys <- lapply(list(all = design, domain = subset(design, stratum > 3 | psu == 1)), \(rows) {
  fits <- list(
    y = survey::svyglm(y ~ age + dose + marker, rows),
    ill = survey::svyglm(ill ~ age + dose + marker, rows, family = quasibinomial),
    days = survey::svycoxph(Surv(days, died) ~ age + dose + marker, rows)
  )
  lapply(fits, \(m) unname(sqrt(diag(vcov(m)))[c("age", "dose", "marker")]))
})
answers <- list(screen = screen, contrasts = contrasts, surveys = surveys)
jsonlite::write_json(answers, "questions.json", digits = 8, dataframe = "columns")
