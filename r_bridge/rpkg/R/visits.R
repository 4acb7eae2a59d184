#' One response per visit
#'
#' Turns a table with a row per visit into predictors and responses with a row per subject. Fitted
#' so, the likelihood allows for dropout that depends on earlier responses, as a mixed model does.
#'
#' @param data A data frame with a row for each visit of each subject.
#' @param id,visit The names of the columns of subjects and of scheduled visits. Visits are numbers,
#'   dates, texts that differ only in a number (`"V2"`, `"V10"`), or an ordered factor.
#' @param responses The names of the columns measured at each visit.
#' @param missing Codes that mean missing, as in [multidiscom()].
#' @return A list of two data frames, with the ids as row names. `y` has a column for each response
#'   and visit, such as `memory_12`. `x` has the other columns at the first visit. One that changes
#'   within a subject is named like `weight_0`.
#' @examples
#' wide <- to_wide(ChickWeight, "Chick", "Time", "weight")
#' head(wide$y)
#' @export
to_wide <- function(data, id, visit, responses, missing = NULL) {
  data <- as_rectangle(data, "data")
  checked_id(id, list(data))
  data[[id]] <- id_text(data[[id]], "data")
  columns <- as.list(data)[setdiff(names(data), c(id, visit))]
  read <- label_reader(list(missing = missing))
  codes <- lapply(columns, label_codes)
  factors <- labelled_factors(columns, codes, read, names(columns) %in% responses)
  data[names(factors)] <- factors
  converted <- list(data = table_to_python(as_table(data, "data", "V")))
  wide <- call_library(
    "inputs.visits:to_wide", converted,
    id_column = id, visit = visit, responses = as_vector(responses),
    missing = missing_codes(missing)
  )
  x <- wide[[1]]
  # Factors come back as text, under their own names or with the first visit's suffix.
  for (name in names(Filter(is.character, x))) {
    sources <- names(data)[name == names(data) | startsWith(name, paste0(names(data), "_"))]
    source <- data[[sources[which.max(nchar(sources))]]]
    if (is.factor(source)) x[[name]] <- factor(x[[name]], levels(source))
  }
  list(x = x, y = wide[[2]])
}
