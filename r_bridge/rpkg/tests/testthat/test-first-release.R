saved <- readRDS(test_path("fixtures", "first-release.rds"))

for (kind in names(saved$fits)) {
  test_that(paste("a", kind, "fit saved by the first release works with every method"), {
    fit <- saved$fits[[kind]]
    new <- saved$new[[kind]]
    expect_equal(unname(predict(fit, new)), unname(saved$predicted[[kind]]), tolerance = 1e-12)
    bands <- predict(fit, new, interval = "prediction")
    expect_true(all(bands$lwr < bands$fit & bands$fit < bands$upr))
    y <- as.matrix(model.frame(fit)[c("u", "v")])
    expect_equal(unname(fitted(fit) + residuals(fit)), unname(y))
    expect_equal(c(nobs(fit), glance(fit)$nobs, nrow(augment(fit))), c(120, 120, 120))
    expect_equal(tidy(fit, return_zeros = TRUE)$estimate, c(coef(fit)))
    expect_true(all(coef(fit, s = 100)[-1, ] == 0))
    expect_equal(rownames(confint(fit)), rownames(vcov(fit)))
    expect_equal(nrow(confint(fit)), length(coef(fit)))
    expect_lt(joint_test(fit, "a1")$p_value, 0.05)
    expect_true(is.finite(AIC(fit)))
    expect_output(print(fit), "120 subjects")
    expect_output(print(summary(fit)), "Missing patterns")
    expect_match(methods_paragraph(fit), "120")
    expect_contains(stability_selection(fit, n_resamples = 2)$coefficients$predictor, "a1")
    expect_contains(modality_value(fit, nfolds = 2)$response, "v")
    expect_equal(coef(load_multidiscom(save_multidiscom(fit, tempfile()))), coef(fit))
    grDevices::pdf(NULL)
    expect_gt(nrow(plot(fit)$rows), 0)
    expect_gt(nrow(plot(fit, "forest")$rows), 0)
    grDevices::dev.off()
  })
}

test_that("a tuned fit of the first release still takes s = \"lambda.1se\"", {
  fit <- saved$fits$tables
  expect_identical(coef(fit, s = "lambda.min"), coef(fit))
  expect_gte(glance(fit, s = "lambda.1se")$lambda_b, fit$lambda_b)
  expect_input_error(coef(fit, s = fit$lambda.1se), "is NULL")
})
