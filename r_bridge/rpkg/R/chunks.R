#' Fit from Parquet files larger than memory
#'
#' Reads the files once, a chunk at a time, without bringing them into R. Python needs pyarrow. The
#' fit holds no data, so give [infer()] and its like their `x` and `y`.
#'
#' @param source A Parquet file, or a folder of them.
#' @param responses The responses' column names.
#' @param modalities A named list of column names.
#' @param ... Further settings, as in [cv.multidiscom()] or [multidiscom()].
#' @param tune Whether to tune the model as [cv.multidiscom()] does, or fit it at given penalties.
#' @param nfolds The number of folds, 5 by default. They follow [set.seed()].
#' @param predictors The predictors' column names. By default, every column with no other part.
#' @param weights,groups,foldid The name of the column of row weights, of labels that must share a
#'   fold, and of folds.
#' @return A fit, as from [cv.multidiscom()] or [multidiscom()].
#' @examples
#' nhanes <- load_nhanes()
#' if (reticulate::py_module_available("pyarrow")) {
#'   path <- tempfile(fileext = ".parquet")
#'   reticulate::r_to_py(cbind(nhanes$x, nhanes$y))$to_parquet(path, index = FALSE)
#'   fit_chunks(path, names(nhanes$y), nhanes$modalities, tune = FALSE)
#' }
#' @export
fit_chunks <- function(source, responses, modalities = NULL, ..., tune = TRUE, nfolds = NULL,
                       predictors = NULL, weights = NULL, groups = NULL, foldid = NULL) {
  settings <- list(modalities = modalities, ...)
  if (tune) settings <- do.call(tuning_settings, c(list(nfolds), settings))
  named <- c(
    list(source, responses, predictors, weights, groups, foldid, settings$covariates),
    as.list(modalities)
  )
  if (!all(vapply(named, function(value) is.null(value) || is.character(value), NA))) {
    abort("fit_chunks takes a path, and columns by their names.")
  }
  columns <- list(
    source = path.expand(source), responses = as_vector(responses),
    predictors = as_vector(predictors), sample_weight = weights, groups = groups, folds = foldid
  )
  fit <- as_fit(call_python(
    "fit_chunks",
    estimator = estimators[[if (tune) "cv.multidiscom" else "multidiscom"]],
    settings = settings_to_python(with_families(named_settings(settings)), columns = NULL),
    columns = to_python(columns)
  ))
  fit$call <- match.call()
  fit
}
