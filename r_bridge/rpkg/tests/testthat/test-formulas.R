frame <- study_frame()

expect_like_lm <- function(fit, reference, new = NULL) {
  expected <- as.matrix(coef(reference))
  testthat::expect_identical(rownames(coef(fit)), rownames(expected))
  testthat::expect_equal(unname(coef(fit)), unname(expected), tolerance = 1e-6)
  testthat::expect_equal(c(drop(fitted(fit))), c(fitted(reference)), tolerance = 1e-6)
  testthat::expect_equal(c(drop(residuals(fit))), c(residuals(reference)), tolerance = 1e-6)
  testthat::expect_equal(nobs(fit), nobs(reference))
  if (!is.null(new)) {
    # lm() warns that it drops the contrasts of C(), which it then puts back.
    expected <- suppressWarnings(predict(reference, new))
    testthat::expect_equal(drop(predict(fit, new)), expected, tolerance = 1e-6)
  }
}

formulas <- c(
  u ~ a, u ~ a + b + stage, u ~ a * b, u ~ stage * a, u ~ stage / a, u ~ smoker / a, u ~ a:stage,
  u ~ a:stage + a:arm, u ~ arm * stage, u ~ arm + arm:stage, u ~ (a + b + arm)^2,
  u ~ a * arm * smoker, u ~ grade, u ~ grade * a, u ~ C(stage, sum) + a,
  u ~ C(stage, helmert) * b, u ~ C(grade, poly, 1) + a, u ~ C(stage, treatment, base = 3),
  u ~ relevel(stage, "3") + a, u ~ factor(visits) + b, u ~ factor(visits) * a, u ~ site + a,
  u ~ site * a, u ~ smoker + I(b > 0), u ~ log(dose) + I(a^2) + exp(b), u ~ poly(a, 3) + b,
  u ~ poly(a, 1) + scale(b), u ~ poly(a, b, degree = 2), u ~ splines::ns(dose, 3) + arm,
  u ~ splines::bs(a, df = 5) * arm, u ~ cut(a, c(-Inf, -1, 0, 1, Inf)) + b,
  u ~ interaction(arm, smoker), u ~ `body mass` + `body mass`:arm, u ~ seen + a,
  u ~ a + offset(2 * b), u ~ . - v - w - seen, u ~ a * stage - a, u ~ b + a %in% arm,
  u ~ cbind(a, b) + arm, log(dose) ~ a + stage, scale(u) ~ a, cbind(u, v) ~ a * grade + smoker,
  cbind(u, shifted = v + 1) ~ site + poly(b, 2)
)
for (formula in formulas) {
  test_that(paste("lm agrees on", deparse1(formula)), {
    expect_like_lm(least_squares(formula, frame), lm(formula, frame), frame[c(9, 2, 30, 4), ])
  })
}

test_that("subset, weights and unused levels follow lm", {
  limits <- list(b = -0.5)
  frame$b[1:5] <- NA
  expect_like_lm(
    least_squares(u ~ stage * a, frame, subset = stage != "1" & b > limits$b, weights = w * visits),
    lm(u ~ stage * a, frame, subset = stage != "1" & b > limits$b, weights = w * visits)
  )
  expect_like_lm(
    least_squares(u ~ poly(a, 2), frame, subset = -(1:40), weights = visits - 1),
    lm(u ~ poly(a, 2), frame, subset = -(1:40), weights = visits - 1)
  )
  fewer <- subset(frame, grade != "low" & stage != "2")
  expect_like_lm(least_squares(u ~ grade + stage, fewer), lm(u ~ grade + stage, fewer))
  expect_input_error(least_squares(u ~ a, frame, subset = a > 99), "No rows")
})

test_that("contrasts come from the argument, the factor or the option, and stay with the fit", {
  given <- list(stage = "contr.sum", grade = contr.treatment, site = cbind(up = -1:1))
  formula <- u ~ stage * a + grade + site
  expect_like_lm(
    least_squares(formula, frame, contrasts = given), lm(formula, frame, contrasts = given), frame
  )
  contrasts(frame$stage) <- contr.helmert(4)
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  fit <- least_squares(u ~ stage + arm + smoker * a, frame)
  reference <- lm(u ~ stage + arm + smoker * a, frame)
  options(old)
  expect_like_lm(fit, reference, frame)
  expect_input_error(least_squares(u ~ stage, frame, contrasts = list(stge = "contr.sum")), "stage")
})

test_that("na.action and a level for NA follow lm", {
  frame$a[3:9] <- NA
  frame$stage[20:50] <- NA
  for (action in list(na.omit, "na.exclude")) {
    expect_like_lm(
      least_squares(u ~ a + addNA(stage), frame, na.action = action),
      lm(u ~ a + addNA(stage), frame, na.action = action)
    )
  }
  expect_equal(nobs(least_squares(u ~ a + b, frame)), 240)
})

test_that("arguments may be named in any order, and the data may be left out", {
  expected <- coef(multidiscom(u ~ a, frame, lambda_b = 0.2))
  expect_equal(coef(multidiscom(data = frame, lambda.b = 0.2, formula = u ~ a)), expected)
  expect_equal(coef(frame |> multidiscom(formula = u ~ a, lambda_b = 0.2)), expected)
  expect_equal(coef(multidiscom(lambda_b = 0.2, y = frame["u"], x = frame["a"])), expected)
  expect_equal(coef(with(frame, multidiscom(u ~ a, lambda_b = 0.2))), expected)
  expect_equal(coef(multidiscom("u ~ a", frame, lambda_b = 0.2)), expected)
  wider <- multidiscom(u ~ a + b, frame)
  expect_equal(coef(update(wider, . ~ . - b, lambda_b = 0.2)), expected)
  expect_s3_class(cv.multidiscom(lambdas_b = 3, data = frame, formula = u ~ a), "cv.multidiscom")
})

test_that("new data of another kind are refused, and an absent variable is missing", {
  fit <- least_squares(u ~ a * stage + b, frame, list(one = "b", two = c("a", "stage")))
  expect_input_error(predict(fit, transform(frame, stage = 7)), "never saw: '7'")
  expect_input_error(predict(fit, transform(frame, a = "high")), "'a' held numbers")
  expect_equal(
    predict(fit, transform(frame, a = NA, stage = NA)),
    predict(fit, transform(frame, a = NA_real_, stage = factor(NA, 1:4)))
  )
  frame$note <- c("n/a", 2:240)
  expect_input_error(least_squares(u ~ note, frame), "'note' mixes numbers with text such as 'n/a'")
  frame$note <- paste0("s", 1:240)
  expect_input_error(least_squares(u ~ note + a, frame), "240 different texts")
})

test_that("codes are missing before the formula computes, in new data too", {
  formula <- u ~ log(dose) * C(stage, sum) + b
  coded <- transform(frame, dose = replace(dose, 1:9, -1), u = replace(u, 11:15, -1))
  blank <- transform(frame, dose = replace(dose, 1:9, NA), u = replace(u, 11:15, NA))
  expected <- quick_fit(formula, blank)
  for (codes in list(-1, list(dose = c(-1, -2), u = -1))) {
    fit <- quick_fit(formula, coded, missing = codes)
    expect_equal(predict(fit, coded), predict(expected, blank))
    expect_equal(nobs(fit), 235)
  }
  expect_input_error(quick_fit(formula, coded, missing = list(dos = -1)), "'dos'")
})

test_that("a formula's model file predicts from raw tables", {
  fit <- quick_fit(cbind(u, v) ~ a + stage + site + smoker + grade, frame)
  loaded <- load_multidiscom(save_multidiscom(fit, tempfile()))
  expect_equal(unname(predict(loaded, frame)), unname(predict(fit, frame)))
  expect_input_error(save_multidiscom(quick_fit(u ~ a + offset(b), frame), tempfile()), "offset")
})

test_that("the special terms of other packages are errors that give the remedy", {
  remedies <- c(
    "(1 | stage)" = "groups", "(a || stage)" = "groups", "survival::frailty(stage)" = "groups",
    "cluster(stage)" = "groups", "us(visits | stage)" = "groups", "Error(stage)" = "groups",
    "survival::strata(stage):b" = "its own", "survival::pspline(b)" = "shape",
    "mgcv::s(b, k = 4)" = "shape", "te(b, dose)" = "shape",
    "survival::ridge(b, theta = 1)" = "pass ridge", "tt(b)" = "period"
  )
  for (term in names(remedies)) {
    expect_input_error(quick_fit(paste("u ~ a +", term), frame), remedies[[term]])
  }
  s <- function(x) x / 2
  formula <- u ~ s(a) + I(smoker | b > 0)
  expect_equal(coef(least_squares(formula, frame))[, 1], coef(lm(formula, frame)))
})

test_that("strata on a response are not dropped in silence", {
  skip_if_not_installed("survival")
  frame$end <- survival::Surv(frame$dose, frame$smoker)
  frame$end <- structure(frame$end, strata = frame$stage, class = c("stratifySurv", "Surv"))
  fits <- list(
    multidiscom(frame["a"], frame$end), multidiscom(end ~ a, frame),
    multidiscom(cbind(u, end) ~ a, frame)
  )
  for (fit in fits) expect_output(print(fit), "for\\s+each\\s+(time|end)_strata")
})

test_that("new data may lack a whole modality, whatever its terms", {
  formula <- u ~ a + splines::ns(b, 3) * arm + poly(dose, 2) + cut(w, c(0, 0.7, 2)) + grade + smoker
  scan <- c("b", "arm", "dose", "w", "grade", "smoker")
  fit <- quick_fit(formula, frame, modalities = list(clinic = "a", scan = scan))
  gaps <- frame
  gaps[1:3, scan] <- NA
  expected <- predict(fit, gaps)[1:3, , drop = FALSE]
  expect_equal(predict(fit, frame[1:3, c("a", "u", "site")]), expected)
  expect_equal(predict(fit, gaps[1:3, ]), expected)
  expect_equal(c(predict(fit, frame[1, "a", drop = FALSE])), expected[1])
  expect_input_error(predict(fit, frame[c("a", "b")]), "lacks the fitted columns")
  expect_input_error(predict(fit, cbind(frame[scan], A = 1)), "'a', and have unknown columns 'A'")
  expect_input_error(infer(fit, frame[c("a", scan)]), "lack the columns 'u'")
  expect_input_error(predict(fit, frame["u"]), "lack the columns 'a'")
})
