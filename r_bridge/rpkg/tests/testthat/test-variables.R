smokers <- function(n = 1200) {
  set.seed(1)
  data <- data.frame(
    id = sample(n), age = round(rnorm(n, 60, 10)), smokes = runif(n) < 0.5,
    site = sample(c("a", "b", "c"), n, TRUE), stage = ordered(sample(3, n, TRUE))
  )
  z <- (data$age - 60) / 10
  data$ill <- 0.3 * z - 0.2 * z^2 + data$smokes * (0.3 + 0.3 * z) + rnorm(n) > 0
  data
}

test_that("a variable moves in all its terms, as predictions of glm() do", {
  data <- smokers()
  low <- list(smokesTRUE = FALSE, siteb = "a", sitec = "a", age = data$age - 1e-3)
  high <- list(smokesTRUE = TRUE, siteb = "b", sitec = "c", age = data$age + 1e-3)
  variable <- c(smokesTRUE = "smokes", siteb = "site", sitec = "site", age = "age")
  span <- c(smokesTRUE = 1, siteb = 1, sitec = 1, age = 2e-3)
  for (formula in c(
    ill ~ smokes * age + site, ill ~ smokes + site * age + I(age^2),
    ill ~ site + smokes * splines::ns(age, 3), ill ~ smokes * site + poly(age, 2)
  )) {
    oracle <- glm(formula, binomial(), data, subset = id > 100)
    risk <- function(name, value) {
      moved <- replace(data, variable[[name]], list(value[[name]]))[data$id > 100, ]
      mean(predict(oracle, moved, type = "response"))
    }
    expected <- sapply(names(span), \(name) risk(name, high) - risk(name, low)) / span
    fit <- multidiscom(formula, data, family = "binary", subset = id > 100, id = "id")
    found <- subset(infer(fit), !is.na(effect))
    expect_setequal(found$predictor, names(span))
    expect_equal(found$effect, unname(expected[found$predictor]), tolerance = 1e-3)
    expect_equal(unique(found$n), 1100)
  }
})

test_that("contrasts and centring do not change a variable's effect", {
  data <- smokers()
  effects <- function(formula) {
    subset(infer(multidiscom(formula, data, family = "binary")), !is.na(effect))
  }
  found <- effects(ill ~ stage + age + I((age - mean(age))^2))
  data$plain <- factor(data$stage, ordered = FALSE)
  expect_equal(found$predictor, c("stage[2]", "stage[3]", "age"))
  expect_equal(found$effect, effects(ill ~ plain + poly(age, 2))$effect, tolerance = 1e-4)
  expect_equal(effects(ill ~ smokes + age + cut(age, c(0, 65, 200)))$predictor, "smokesTRUE")
})
