# The tables on their way to Python, and what each row has beside them: weight, group and fold.

# The name that tells Python which labels are the subjects' ids.
id_name <- function(data) if (!identical(data$id, "row.names")) data$id

predictors_to_python <- function(data) {
  send <- function(table) table_to_python(table, id_name(data))
  if (data$joined) lapply(data$x, send) else send(data$x)
}

responses_to_python <- function(data) {
  table_to_python(data$y %or% abort("y is NULL. Give the responses."), id_name(data), TRUE)
}

xy_to_python <- function(data) list(X = predictors_to_python(data), Y = responses_to_python(data))

# X and Y with their weights and groups: those given, or else the data's own.
rows_to_python <- function(data, weights = NULL, groups = NULL) {
  arguments <- xy_to_python(data)
  arguments$sample_weight <- per_row_to_python(weights %or% data$rows$weights, data, "weights")
  arguments$groups <- per_row_to_python(groups %or% data$rows$groups, data, "groups")
  arguments
}

is_by_name <- function(values, data) !is.null(names(values)) && (data$joined || !is.null(data$id))

# One value per row of x, or for a list of tables per row of y or named by id.
per_row_to_python <- function(values, data, role) {
  if (is.null(values)) {
    return(NULL)
  }
  ids <- if (is_by_name(values, data)) names(values) else leading_table(values, data, role)$ids
  column_to_python(values, ids, id_name(data))
}

leading_table <- function(values, data, role) {
  table <- if (data$joined) data$y else data$x
  if (!is.atomic(values) || length(values) != nrow(table$values)) {
    abort(sprintf(
      "%s has %d values but %s has %d rows. Give a vector with one value per row.",
      role, length(values), table$role, nrow(table$values)
    ))
  }
  table
}

# `subset` picks rows as weights follow them, and the other tables keep the same subjects.
subset_rows <- function(data, subset) {
  if (is.null(subset)) {
    return(data)
  }
  leader <- if (data$joined) data$y else data$x
  if (is.logical(subset)) subset <- which(along(subset, data, leader, "subset"))
  kept <- stats::setNames(seq_len(nrow(leader$values)), leader$ids)[subset]
  if (length(kept) == 0 || anyNA(kept) || is.factor(subset)) {
    abort(sprintf("subset must pick rows of %s, by logicals, positions or ids.", leader$role))
  }
  cut <- function(table) {
    rows <- if (identical(table$ids, leader$ids)) kept else which(table$ids %in% leader$ids[kept])
    table[c("values", "ids")] <- list(table$values[rows, , drop = FALSE], table$ids[rows])
    table
  }
  data$rows <- Map(function(values, role) {
    if (!is.null(values)) unname(along(values, data, leader, role)[kept])
  }, data$rows, names(data$rows))
  data$x <- if (data$joined) Filter(\(t) nrow(t$values) > 0, lapply(data$x, cut)) else cut(data$x)
  data$y <- cut(data$y)
  data$labels <- data$labels[kept]
  data
}

along <- function(values, data, table, role) {
  if (is_by_name(values, data)) {
    return(unname(values[as.character(table$ids)]))
  }
  leading_table(values, data, role)
  values
}
