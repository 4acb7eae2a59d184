# Terms with a special meaning in other packages. model.matrix() would take them for predictors.

special_terms <- list(
  "For rows that are not independent, pass groups. For a logical or, write I(a | b)." = c(
    "|", "||", "cluster", "Error", "frailty", "frailty.gamma", "frailty.gaussian", "frailty.t",
    "us", "cs", "ar1", "toep", "diag"
  ),
  "Write strata(s) as a term of its own, and x:s for an effect by stratum." = c("strata", "strat"),
  "For a curve, pass shape = \"additive\", or write splines::ns(x, 3)." = c(
    "pspline", "s", "lo", "te", "ti", "t2"
  ),
  "Write the predictors as they are, and pass ridge." = "ridge",
  "Time-varying predictors and effects cannot be fitted. Fit each period on its own." = "tt"
)

refuse_special_terms <- function(terms) {
  for (code in Filter(is.call, as.list(attr(terms, "variables"))[-(1:2)])) {
    written <- deparse1(code[[1]])
    remedy <- names(Filter(\(names) sub(".*::", "", written) %in% names, special_terms))
    found <- get0(written, environment(terms), "function")
    is_users <- !is.null(found) && !is.primitive(found) && !isNamespace(environment(found))
    if (length(remedy) > 0 && !is_users) {
      abort(sprintf("There are no terms such as %s here. %s", quoted(deparse1(code)), remedy))
    }
  }
}
