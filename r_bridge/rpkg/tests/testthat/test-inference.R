fit <- quick_fit(modalities = d$modalities)

test_that("on complete data the estimates and intervals are close to lm's", {
  x <- d$complete[-3, ]
  y <- d$y[-3, ]
  reference <- lm(y ~ ., as.data.frame(x))
  complete <- quick_fit(x, y)
  effects <- infer(complete)
  expected <- coef(reference)[cbind(effects$predictor, effects$response)]
  expect_equal(effects$estimate, expected, tolerance = 1e-6)
  # The standard errors are robust ones, so they differ a little from lm's.
  expect_equal(confint(complete, -c(1, 8)), confint(reference)[-c(1, 8), ], tolerance = 0.1)
  expect_equal(colnames(confint(complete, level = 0.9)), c("5 %", "95 %"))
})

test_that("infer takes the kept data with its weights, or data given again", {
  expect_equal(infer(fit, d$x, d$y), infer(fit))
  w <- runif(120)
  weighted <- quick_fit(weights = w)
  expect_equal(infer(weighted), infer(weighted, d$x, d$y, weights = w))
  expect_gt(max(abs(infer(weighted)$estimate - infer(quick_fit())$estimate)), 1e-3)
  expect_input_error(infer(weighted, d$x, d$y), "fitted with weights")
  frame <- data.frame(d$x, d$y)
  from_formula <- quick_fit(cbind(u, v) ~ ., frame, d$modalities, keep_data = FALSE)
  expect_equal(infer(from_formula, frame), infer(fit))
  expect_input_error(infer(from_formula), "holds no data")
})

test_that("predictors count from 1, and tidy has broom's names", {
  expect_equal(infer(fit, predictors = 1)$predictor, c("a1", "a1"))
  expect_equal(unique(infer(fit, predictors = "b")$predictor), c("b1", "b2"))
  tidied <- tidy(fit, conf.int = TRUE, conf.level = 0.8)
  expect_equal(tidied$conf.low, infer(fit, level = 0.8)$lower)
  expect_true(all(tidied$conf.low > infer(fit)$lower))
})

test_that("an effect that the data cannot support is NA, with a reason", {
  flat <- suppressWarnings(quick_fit(cbind(d$x, flat = 1)))
  expect_warning(effects <- infer(flat), class = "multidiscom_data_warning")
  expect_equal(is.na(effects$estimate), effects$predictor == "flat")
  expect_equal(nzchar(effects$reason), effects$predictor == "flat")
})

test_that("prediction intervals widen without a modality", {
  bands <- predict(fit, d$x, interval = "prediction")
  expect_identical(bands$fit, predict(fit, d$x))
  expect_true(all(bands$lwr < bands$fit & bands$fit < bands$upr))
  width <- bands$upr - bands$lwr
  expect_gt(width["s001", "u"], 1.1 * width["s004", "u"])
  expect_true(all(predict(fit, d$x, interval = "prediction", level = 0.5)$upr < bands$upr))
})

test_that("stability selection finds the true terms and follows set.seed", {
  resample <- function(seed) {
    set.seed(seed)
    stability_selection(fit, n_resamples = 10)
  }
  terms <- resample(1)$coefficients
  true <- paste(terms$predictor, terms$response) %in% c("a1 u", "b1 u", "a1 v", "c1 v")
  expect_equal(terms$frequency[true], rep(1, 4))
  expect_lt(mean(terms$frequency[!true]), 0.8)
  expect_identical(resample(1), resample(1))
  expect_false(identical(resample(1), resample(2)))
})

test_that("a modality is worth something only to the response it acts on", {
  value <- modality_value(fit, nfolds = 3, random_state = 0)
  loss <- tapply(value$r2_loss, value[c("modality", "response")], identity)
  expect_gt(min(loss["b", "u"], loss["c", "v"]), 0.1)
  expect_lt(max(loss["b", "v"], loss["c", "u"]), 0.05)
})

test_that("prediction intervals cover 95% by default, as lm's do", {
  bands <- predict(fit, d$x, interval = "prediction")
  expect_identical(bands, predict(fit, d$x, interval = "prediction", level = 0.95))
  expect_equal(attr(bands, "level"), 0.95)
  expect_equal(augment(fit, interval = "prediction")$.upper_u, unname(bands$upr[, "u"]))
})

test_that("lmtest's generics give infer's tests, and other Wald tests are refused", {
  registered <- getNamespaceInfo("multidiscom", "S3methods")
  method <- function(generic) get(registered[[which(registered[, 1] == generic), 3]])
  tests <- method("coeftest")(fit)
  effects <- infer(fit)
  rows <- paste(effects$response, effects$predictor, sep = ":")
  expect_equal(unname(tests[rows, -3]), cbind(effects$estimate, effects$std_error, effects$p_value))
  expect_equal(method("coefci")(fit, "a1", 0.8), confint(fit, "a1", 0.8))
  expect_input_error(method("coeftest")(fit, vcov. = diag(14)), "groups")
  for (generic in c("waldtest", "linearHypothesis", "deltaMethod", "modelparm")) {
    expect_input_error(method(generic)(fit), "joint_test")
  }
})
