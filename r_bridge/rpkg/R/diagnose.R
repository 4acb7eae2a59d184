#' Check the data before a fit
#'
#' Reports the missing patterns, the subjects behind each moment, modalities never seen together,
#' degenerate columns, and evidence that missingness depends on observed values.
#'
#' @inheritParams multidiscom
#' @param ... `family` and `missing`, as in [multidiscom()]; and `alpha`, the chance over all the
#'   tests of a false warning about missingness.
#' @return A list that prints as a report: the data frames `id_matches`, `patterns`, `pair_counts`,
#'   `sample_sizes`, `never_together`, `degenerate`, `dependence` and `gaps`; `n_groups`; the
#'   `errors` that a fit would give; and all the findings as `warnings`.
#' @examples
#' nhanes <- load_nhanes()
#' diagnosis <- diagnose(nhanes$tables, nhanes$y)
#' diagnosis
#' plot(diagnosis)
#' @export
diagnose <- function(x, y, modalities = NULL, ..., groups = NULL, id = NULL, transpose = FALSE) {
  settings <- list(modalities = modalities, ...)
  data <- read_training_tables(x, y, id, transpose, settings)
  arguments <- table_arguments(data, with_families(settings, data), groups = groups)
  as_report(call_python("diagnose", arguments = arguments), "multidiscom_diagnosis")
}

# For Python's functions that take tables and no fit.
table_arguments <- function(data, settings, weights = NULL, groups = NULL) {
  c(rows_to_python(data, weights, groups), settings_to_python(settings, column_names(data)))
}
