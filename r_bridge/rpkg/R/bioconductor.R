# Bioconductor keeps features in rows. Its classes become tables with a row per subject.

is_assay <- function(x) inherits(x, c("SummarizedExperiment", "ExpressionSet"))

is_experiment <- function(x) is_assay(x) || inherits(x, "MultiAssayExperiment")

# `x` as one table or a list of them, with subjects in rows.
subjects_in_rows <- function(x, transpose = FALSE) {
  if (inherits(x, "MultiAssayExperiment")) {
    return(mapped_assays(x))
  }
  if (inherits(x, "SimpleList") && !inherits(x, "DataFrame")) x <- as.list(x)
  turn <- function(table) {
    if (is_assay(table) || (isTRUE(transpose) && !is.null(table))) turned(table) else table
  }
  if (is_table_list(x)) lapply(x, turn) else turn(x)
}

turned <- function(assay) {
  if (inherits(assay, "ExpressionSet")) assay <- Biobase::exprs(assay)
  if (inherits(assay, "SummarizedExperiment")) assay <- only_assay(assay)
  if (is.data.frame(assay) && !all(numbers <- vapply(assay, is_number, NA))) {
    abort(sprintf(
      "With features in rows, every column is a subject, but %s holds no numbers. %s",
      quoted(names(assay)[!numbers]), "Make the features' names the row names."
    ))
  }
  if (is.data.frame(assay)) assay[] <- lapply(assay, plain_column)
  t(as.matrix(assay))
}

# The first is often raw counts, and the second what was meant.
only_assay <- function(experiment) {
  assays <- SummarizedExperiment::assays(experiment)
  if (length(assays) != 1) {
    abort(sprintf(
      "An experiment has %d assays (%s). Keep one, as in assays(se) <- assays(se)[2].",
      length(assays), quoted(names(assays))
    ))
  }
  assays[[1]]
}

# Each assay's columns are samples, which the sample map gives to subjects.
mapped_assays <- function(x) {
  map <- as.data.frame(MultiAssayExperiment::sampleMap(x))
  assays <- as.list(MultiAssayExperiment::experiments(x))
  Map(function(assay, name) {
    table <- turned(assay)
    own <- map[map$assay == name, ]
    subjects <- own$primary[match(rownames(table), own$colname)]
    if (anyDuplicated(subjects) > 0) {
      abort(sprintf(
        "Assay '%s' has several samples of %s. Keep one each, or use mergeReplicates().",
        name, quoted(unique(subjects[duplicated(subjects)]))
      ))
    }
    `rownames<-`(table, subjects)
  }, assays, names(assays))
}

subject_data <- function(x) {
  table <- if (inherits(x, "ExpressionSet")) Biobase::pData(x) else SummarizedExperiment::colData(x)
  as.data.frame(table, optional = TRUE)
}

# x and y from an experiment. `y` may name columns of its subjects' data, and so may `covariates`,
# which then join x as a table of their own.
from_experiment <- function(x, y, covariates) {
  subjects <- subject_data(x)
  if (is.character(y) && is.null(dim(y))) {
    if (length(absent <- setdiff(y, names(subjects))) > 0) {
      abort(sprintf("colData has no %s. It has %s.", quoted(absent), quoted(names(subjects))))
    }
    y <- subjects[y]
  } else if (is.atomic(y) && is.null(rownames(y) %or% names(y)) && NROW(y) == nrow(subjects)) {
    y <- `rownames<-`(as_rectangle(y, "y"), rownames(subjects))
  }
  x <- subjects_in_rows(x)
  tables <- if (is_table_list(x)) x else list(assay = x)
  clinical <- setdiff(intersect(covariates, names(subjects)), unlist(lapply(tables, colnames)))
  if (length(clinical) > 0) x <- c(tables, list(colData = subjects[clinical]))
  list(x = x, y = y)
}

# `subjects` are the ids of another table, and `count` its rows if the two go by position.
refuse_transposed <- function(table, subjects, count = NULL) {
  by_name <- mean(table$names %in% subjects) > 0.5 && !any(table$ids %in% subjects)
  by_size <- !is.null(count) && nrow(table$values) != count && length(table$names) == count
  if (isTRUE(by_name && is.character(subjects)) || by_size) {
    abort(sprintf(
      "The subjects seem to be the columns of %s (%d rows, %d columns). %s",
      table$role, nrow(table$values), length(table$names),
      "Pass transpose = TRUE if every table of x has its features in rows, or turn it with t()."
    ))
  }
}
