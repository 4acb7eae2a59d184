#' The model as an equation
#'
#' The intercepts and slopes for subjects who have just some of the modalities, and how a score
#' becomes a prediction or a risk in a spreadsheet.
#'
#' @inheritParams infer
#' @param modalities Names of those that the subjects have, each whole. By default, all.
#' @param times Of a survival response's baseline. By default, about ten over the follow-up.
#' @return A list that prints: the `coefficients`, with the intercept first; and by response, the
#'   `words` and the `tables` that they name.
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
  as_report(found, "multidiscom_equation")
}
