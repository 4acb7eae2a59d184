# What a figure returns, and the text that it put on the page.
drawn <- function(figure) {
  file <- tempfile(fileext = ".pdf")
  grDevices::pdf(file, compress = FALSE, useKerning = FALSE)
  margins <- graphics::par("mai")
  content <- figure
  testthat::expect_equal(graphics::par("mai"), margins)
  grDevices::dev.off()
  page <- grep("Tj$", readLines(file, warn = FALSE), value = TRUE, useBytes = TRUE)
  c(content, list(text = sub("^[^(]*\\((.*)\\) Tj$", "\\1", page, useBytes = TRUE)))
}

fit <- quick_cv(modalities = d$modalities, random_state = 0)

test_that("each figure names what it shows", {
  expect_contains(drawn(plot(fit))$text, "held-out error")
  expect_contains(drawn(plot(fit, "path", response = 2))$text, c("Coefficient paths: v", "c1"))
  expect_contains(drawn(plot(fit, "coefficients"))$text, c("a1", "b1", "u", "v", "a"))
  expect_contains(drawn(plot(fit, "patterns", main = "Gaps"))$text, c("Gaps", "60", "30", "c"))
  expect_contains(drawn(plot(diagnose(d$tables, d$y)))$text, c("60", "30", "c"))
  partial <- -stats::cov2cor(quick_fit()$precision)[1, 2]
  expect_gt(partial, 0.5)
  expect_contains(drawn(plot(quick_fit(), "network"))$text, c("u", "v", format(signif(partial, 2))))
})

test_that("limits pass through, and the title owns up to them", {
  figure <- drawn(plot(fit, "coefficients", max_predictors = 2))
  expect_length(unique(figure$rows$predictor), 2)
  expect_match(figure$title, "strongest 2 of")
})

test_that("empty and untuned fits are handled", {
  empty <- multidiscom(d$x, d$y, lambda_b = 100, lambda_c = 100)
  expect_contains(drawn(plot(empty))$text, "Nothing to show.")
  expect_contains(drawn(plot(empty, "network"))$text, "no edges")
  expect_input_error(plot(empty, "path"), "path figure needs")
  expect_input_error(plot(fit, "path", response = 0), "from 1 to 2")
})

test_that("the forest plot draws infer's intervals", {
  effects <- infer(fit)
  figure <- drawn(plot(effects, responses = "v", fdr = 0.1))
  expect_equal(figure$rows$lower, effects$lower[effects$response == "v"])
  expect_contains(figure$text, colnames(d$x))
  standardised <- drawn(plot(fit, "forest", predictors = "a1"))$rows$estimate
  expect_equal(standardised, effects$estimate[1:2] * fit$x_scale[["a1"]] / unname(fit$y_scale))
})

test_that("a zero is lighter than the smallest effect", {
  lightness <- colSums(grDevices::col2rgb(effect_colours(c(0, 1e-9, -1e-9, 0.5, -1))))
  expect_equal(lightness[1], 3 * 255)
  expect_true(all(lightness[-1] < 0.93 * lightness[1]))
})

test_that("a forest plot takes a factor as a whole, and leaves covariates to the end", {
  frame <- study_frame()
  fit <- quick_fit(cbind(u, v) ~ a + stage + grade, frame, covariates = "a")
  shown <- function(...) drawn(plot(...))$rows$predictor
  levels <- c(paste0("stage", 2:4), "grade.L", "grade.Q")
  expect_equal(shown(fit, "forest", "u"), c(levels, "a"))
  expect_equal(shown(fit, "forest", responses = "u", predictors = "stage"), levels[1:3])
  expect_equal(shown(infer(fit), responses = "u", predictors = c("stage", "grade")), levels)
  expect_contains(c("a", levels), shown(fit, "coefficients"))
  tables <- quick_fit(frame[c("a", "stage")], frame["u"])
  expect_equal(shown(infer(tables), predictors = "stage"), sprintf("stage[%d]", 2:4))
})

test_that("a forest plot that is cut keeps a covariate with a small p-value", {
  fit <- quick_fit(u ~ a + b + dose + w, study_frame(), covariates = "a")
  expect_contains(drawn(plot(fit, "forest", max_rows = 2))$rows$predictor, "a")
})

test_that("a volcano plot's xlab replaces its own label", {
  figure <- drawn(plot(infer(fit), type = "volcano", xlab = "slope"))
  expect_contains(figure$text, "slope")
  expect_false(figure$label %in% figure$text)
})
