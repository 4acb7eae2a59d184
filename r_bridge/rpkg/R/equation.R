#' The model as an equation
#'
#' The intercepts and slopes for subjects who have just some of the modalities, and how a score
#' becomes a prediction or a risk in a spreadsheet.
#'
#' @inheritParams infer
#' @param modalities Names of those that the subjects have, each whole. By default, all.
#' @param times Of a survival response's baseline. By default, about ten over the follow-up.
#' @return A list that prints: the `coefficients`, with the intercept first; and by response, the
#'   `words` and the `tables` that they name. `terms` gives the centres, knots and contrasts of
#'   such terms as `scale(age)`, `ns(age, 3)` and an ordered factor.
#' @examples
#' nhanes <- load_nhanes()
#' equation(multidiscom(nhanes$tables, nhanes$y["hdl"]), c("interview", "body"))
#' @export
equation <- function(fit, modalities = NULL, times = NULL) {
  found <- call_python(
    "equation",
    model = model_to_python(fit), modalities = to_python(as_vector(modalities)),
    times = to_python(as_vector(unname(times)))
  )
  refuse_subtracted_offset(fit)
  found$terms <- c(learnt_terms(fit$design$terms), coded_columns(fit$design))
  if (length(found$terms) > 0) {
    lines <- paste(names(found$terms), "=", found$terms)
    found$text <- paste(c(found$text, "", "How terms are computed", lines), collapse = "\n")
  }
  as_report(found, "multidiscom_equation")
}

# The calls that give such terms as scale(age) and ns(age, 3) in new rows, by their names.
learnt_terms <- function(terms) {
  written <- vapply(as.list(attr(terms, "variables")), deparse1, "")
  used <- vapply(as.list(attr(terms, "predvars")), deparse1, "")
  stats::setNames(used, written)[used != written]
}

# The value at each level of such columns as grade.L, by their names.
coded_columns <- function(design) {
  unlist(lapply(design$coded, function(name) {
    levels <- design$levels[[name]]
    columns <- contrast_columns(levels, design$contrasts[[name]])
    values <- matrix(sprintf("%.12g for %s", round(columns$values, 12), levels), length(levels))
    stats::setNames(apply(values, 2, toString), paste0(name, columns$names))
  }))
}
