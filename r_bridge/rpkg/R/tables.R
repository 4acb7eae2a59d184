# Naming the columns and rows of R's tables. Python checks their content and joins them.

is_table_list <- function(x) is.list(x) && !is.data.frame(x)

# A matrix, data frame or vector, with its columns' `names` and its rows' `ids` (NULL if none).
as_table <- function(values, role, prefix, id = NULL) {
  values <- as_rectangle(values, role)
  ids <- own_row_names(values)
  if (!is.null(id) && id %in% colnames(values)) {
    ids <- id_text(values[, id, drop = TRUE], role)
    values <- values[, colnames(values) != id, drop = FALSE]
  }
  codes <- if (is.data.frame(values)) lapply(values, label_codes)
  values <- plain_values(values, role)
  names <- colnames(values) %or% character(ncol(values))
  blank <- is.na(names) | !nzchar(names)
  names[blank] <- paste0(prefix, if (length(names) > 1) which(blank))
  list(values = values, names = names, codes = codes, ids = ids, named = !all(blank), role = role)
}

as_rectangle <- function(values, role) {
  if (is.atomic(values) && !is.null(values) && length(dim(values)) < 2) {
    labels <- if (is.object(values)) names(values)
    values <- if (is.object(values)) frame_of(list(values)) else as.matrix(values)
    colnames(values) <- NULL
    if (!is.null(labels) && !anyDuplicated(labels)) rownames(values) <- labels
  }
  if (is.matrix(values) && is.character(values)) values <- as.data.frame(values, optional = TRUE)
  if (inherits(values, c("Matrix", "DelayedMatrix"))) values <- as.matrix(values)
  if (inherits(values, "DataFrame")) values <- as.data.frame(values, optional = TRUE)
  if (!is.matrix(values) && !is.data.frame(values)) {
    abort(sprintf("%s must be a matrix, a data frame or a vector.", role))
  }
  if (is.data.frame(values)) as.data.frame(values) else values
}

plain_values <- function(values, role) {
  if (is.matrix(values)) {
    values <- plain_column(values)
  } else if (any(classed <- vapply(values, is.object, NA))) {
    values[classed] <- lapply(values[classed], plain_column)
  }
  columns <- if (is.data.frame(values)) values else list(values[0])
  usable <- vapply(columns, is_usable, NA)
  if (!all(usable)) {
    abort(sprintf(
      "%s has columns that are not plain numbers, logicals, factors or text: %s. Convert them.",
      role, quoted(colnames(values)[!usable])
    ))
  }
  values
}

is_usable <- function(column) (is_number(column) || is_text(column)) && NCOL(column) == 1

own_row_names <- function(values) {
  if (!is.data.frame(values)) {
    return(rownames(values))
  }
  if (.row_names_info(values) > 0) attr(values, "row.names")
}

# as.character() writes the double 100000 as 1e+05, which would not match the integer.
id_text <- function(ids, role) {
  ids <- if (inherits(ids, "integer64")) as.character(with_methods(ids)) else plain_column(ids)
  if (anyNA(ids)) {
    row <- which.max(is.na(ids))
    abort(sprintf("Row %d of %s has no id. Fill it in or remove the row.", row, role))
  }
  if (is.double(ids) && !is.object(ids)) sprintf("%.17g", ids) else as.character(ids)
}

# Python finds the id among the columns that all the data frames share, as merge() would.
shared_id <- function(tables) {
  frames <- Filter(is.data.frame, tables)
  keys <- Reduce(intersect, lapply(frames, names))
  has_row_names <- vapply(frames, function(frame) is.character(own_row_names(frame)), NA)
  if (length(frames) < 2 || length(keys) == 0 || all(has_row_names) || any(lengths(frames) < 2)) {
    return(NULL)
  }
  shared <- lapply(unname(frames), \(f) table_to_python(as_table(as.data.frame(f)[keys], "x", "V")))
  call_python("find_id", tables = shared)
}

# x and y as tables with matching ids. `x` is one table, or with `joined` a named list of them.
read_tables <- function(x, y = NULL, id = NULL, detect_id = TRUE, transpose = FALSE,
                        covariates = NULL) {
  if (!isTRUE(transpose) && !isFALSE(transpose)) abort("transpose must be TRUE or FALSE.")
  if (is_experiment(x)) {
    parts <- from_experiment(x, y, covariates)
    return(read_tables(parts$x, parts$y, id, detect_id = FALSE))
  }
  x <- subjects_in_rows(x, transpose)
  joined <- is_table_list(x)
  if (joined) x <- named_tables(x)
  given <- if (joined) x else list(x)
  if (detect_id) id <- checked_id(id, c(given, if (transpose) list(y)))
  if (detect_id) id <- id %or% shared_id(c(given, list(y)))
  roles <- if (joined) sprintf("table '%s'", names(x)) else "x"
  tables <- Map(as_table, given, roles, if (joined) names(x) else "V", list(id))
  if (!is.null(y)) {
    y <- as_responses(y, id)
    for (table in tables) refuse_transposed(table, y$ids, if (!joined) nrow(y$values))
  }
  rows <- if (joined) join_rows(tables, y) else pair_rows(tables[[1]], y, by_id = !is.null(id))
  c(rows, list(joined = joined, id = id, transpose = transpose))
}

read_training_tables <- function(x, y, id, transpose, settings) {
  data <- read_tables(x, y, id, transpose = transpose, covariates = settings[["covariates"]])
  with_value_labels(data, label_reader(settings))
}

named_tables <- function(x) {
  x <- Filter(function(table) NROW(table) > 0, x)
  if (length(x) == 0) abort("x holds no table with any rows.")
  if (is.null(names(x)) || !all(nzchar(names(x))) || anyDuplicated(names(x)) > 0) {
    abort("A list of tables needs a different name for each: list(mri = ..., pet = ...).")
  }
  x
}

checked_id <- function(id, tables) {
  has_it <- function(table) id %in% c(colnames(table), "row.names")
  if (!is.null(id) && !(is.character(id) && length(id) == 1 && any(vapply(tables, has_it, NA)))) {
    abort(sprintf("id must name a column of x, or be \"row.names\"; got %s.", quoted(id)))
  }
  id
}

# One table and y are paired by position, as in glmnet, unless an id is given.
pair_rows <- function(x, y, by_id) {
  labels <- x$ids
  if (by_id && !is.null(x$ids) && is.character(y$ids)) {
    return(list(x = x, y = y, labels = labels))
  }
  if (any(x$ids %in% y$ids) && !identical(as.character(x$ids), as.character(y$ids))) {
    abort(paste(
      "The row names of x and y disagree. Pass id = \"row.names\" to match rows by name, or",
      "remove the row names of y to match them by position."
    ))
  }
  if (!is.null(y) && nrow(x$values) != nrow(y$values)) {
    abort(sprintf(
      "x has %d rows but y has %d. Give each a row per subject, with NA for missing values.",
      nrow(x$values), nrow(y$values)
    ))
  }
  if (!is.null(y)) y["ids"] <- list(x$ids)
  list(x = x, y = y, labels = labels)
}

join_rows <- function(tables, y) {
  first <- tables[[1]]
  in_step <- all(vapply(tables, function(table) identical(table$ids, first$ids), NA))
  if (in_step && !is.null(y) && is.null(y$ids) && nrow(y$values) == length(first$ids)) {
    y$ids <- first$ids
  }
  everything <- c(tables, if (!is.null(y)) list(y))
  require_matchable(everything)
  numbered <- lapply(everything, function(table) {
    table$ids <- table$ids %or% seq_len(nrow(table$values))
    table
  })
  list(x = numbered[seq_along(tables)], y = if (!is.null(y)) numbered[[length(numbered)]])
}

# Row numbers are ids only if the other tables were cut from those that have no row names.
require_matchable <- function(tables) {
  sizes <- vapply(tables, function(table) nrow(table$values), 1L)
  bare <- vapply(tables, function(table) is.null(table$ids), NA)
  numbers <- seq_len(max(sizes))
  is_cut <- function(ids) {
    is.integer(ids) && all(ids %in% numbers) && (length(ids) < max(sizes) || !is.unsorted(ids))
  }
  cut <- vapply(tables, function(table) is_cut(table$ids), NA)
  if (any(bare) && !all(cut | (bare & sizes == max(sizes)))) {
    roles <- vapply(tables, `[[`, "", "role")
    abort(sprintf(
      "There are no subject ids in %s, so its rows cannot be matched (%s). %s",
      roles[bare][1], paste(roles, "has", sizes, "rows", collapse = ", "),
      "Give every table row names, or an id column."
    ))
  }
}

# New predictors for a fit. Unnamed columns, or those for a fit without names, go by position.
read_new_tables <- function(fit, x, y = NULL, with_y = FALSE, offset = NULL) {
  if (is.null(offset) == isTRUE(fit$loose_offset)) {
    abort(paste(
      "newoffset goes with a fit whose offset was a vector, and only predict() takes it. An",
      "offset() in a formula is read from any new data."
    ))
  }
  if (!is.null(fit$design)) {
    return(formula_tables(fit, x, with_y, offset))
  }
  if (is.atomic(x) && is.null(dim(x)) && length(fit$inputs) > 1) {
    x <- if (isTRUE(fit$transpose)) as.matrix(x) else t(x)
  }
  if (is.data.frame(x) && !isTRUE(fit$transpose)) x <- usable_columns(with_codings(x, fit), fit)
  data <- read_tables(x, y, fit[["id"]], FALSE, isTRUE(fit$transpose), fit$inputs)
  if (!data$joined) data$x$names <- fitted_names(data$x, fit$inputs, fit$named$x)
  if (!is.null(y)) data$y$names <- fitted_responses(data$y, fit)
  with_offset(with_value_labels(data, fitted_label_reader(fit)), offset)
}

# A column that the fit does not use may hold anything, such as dates.
usable_columns <- function(x, fit) {
  x <- as.data.frame(x)
  spare <- which(!names(x) %in% c(fit$inputs, fit[["id"]]))
  x[spare[!vapply(x[spare], is_usable, NA)]] <- NULL
  x
}

fitted_names <- function(table, names, were_named) {
  if (table$named && (were_named || all(names %in% table$names))) {
    return(table$names)
  }
  if (length(table$names) != length(names)) {
    abort(sprintf(
      "The new %s has %d columns, but the fit had %d. Pass every column, with NA where missing.",
      table$role, length(table$names), length(names)
    ))
  }
  names
}
