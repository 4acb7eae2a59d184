#' Tests through other packages
#'
#' [coef()] is shrunken and [vcov()] is not, so a test that divides one by the other is wrong.
#' lmtest's `coeftest()` and `coefci()` therefore give the tests and intervals of [infer()].
#' lmtest's `waldtest()`, car's `linearHypothesis()` and `deltaMethod()`, and multcomp's `glht()`
#' are errors: use [joint_test()].
#'
#' @inheritParams confint.multidiscom
#' @param x A fit from [multidiscom()] or [cv.multidiscom()].
#' @param vcov.,df Must be `NULL`. The errors are already robust, and `groups` clusters them.
#' @param ... `weights` and `groups`, as in [infer()].
#' @return A matrix with the rows of [confint()], of class `coeftest` for the tests.
#' @examples
#' if (requireNamespace("lmtest", quietly = TRUE)) {
#'   nhanes <- load_nhanes()
#'   lmtest::coeftest(multidiscom(hdl ~ age + bmi, cbind(nhanes$x, nhanes$y)))
#' }
#' @exportS3Method lmtest::coeftest
coeftest.multidiscom <- function(x, vcov. = NULL, df = NULL, ...) {
  refuse_other_errors(vcov., df)
  rows <- chosen_rows(x, NULL)
  effects <- infer(x, ...)
  effects <- effects[match(pair_keys(rows), pair_keys(effects)), ]
  tests <- cbind(
    Estimate = effects$estimate, `Std. Error` = effects$std_error,
    `t value` = effects$estimate / effects$std_error, `Pr(>|t|)` = effects$p_value
  )
  rownames(tests) <- rows$name
  structure(tests, class = "coeftest", method = "t test of unshrunken coefficients")
}

#' @rdname coeftest.multidiscom
#' @exportS3Method lmtest::coefci
coefci.multidiscom <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  refuse_other_errors(vcov., df)
  stats::confint(x, parm, level, ...)
}

refuse_other_errors <- function(vcov., df) {
  if (!is.null(vcov.) || !is.null(df)) {
    abort("The errors are already robust: leave out vcov. and df. For clusters, pass groups.")
  }
}

#' @rawNamespace S3method(lmtest::waldtest, multidiscom, refuse_wald_test)
#' @rawNamespace S3method(car::linearHypothesis, multidiscom, refuse_wald_test)
#' @rawNamespace S3method(car::deltaMethod, multidiscom, refuse_wald_test)
#' @rawNamespace S3method(multcomp::modelparm, multidiscom, refuse_wald_test)
#' @noRd
refuse_wald_test <- function(...) {
  abort(paste(
    "coef() is shrunken and vcov() is not, so this test would be wrong. Use joint_test(), or the",
    "estimates of infer() with vcov()."
  ))
}
