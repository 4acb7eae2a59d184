# R's half of every conversion. Python's half is r_bridge/wire.py.
#
# Only NULL, scalars, raw vectors, double arrays and lists cross, because reticulate and rpy2 agree
# on those. Left to them, an integer NA would become a number, and a logical NA FALSE.

# A setting, by shape. I() keeps a vector of length one a vector.
to_python <- function(value) {
  if (is.null(value)) {
    return(NULL)
  }
  if (is.data.frame(value)) value <- as.matrix(value)
  if (!is.list(value) && !is.atomic(value)) {
    abort(sprintf("A setting cannot be a %s.", class(value)[1]))
  }
  if (is.matrix(value)) {
    return(matrix_to_python(value))
  }
  if (is.list(value)) {
    return(lapply(unclass(value), to_python))
  }
  items <- scalars(value)
  if (length(value) == 1 && is.null(names(value)) && !inherits(value, "AsIs")) items[[1]] else items
}

matrix_to_python <- function(value) {
  if (is.null(rownames(value)) || is.null(colnames(value))) {
    return(doubles(value, dim(value)))
  }
  table_to_python(list(values = value, names = colnames(value), ids = rownames(value)))
}

as_vector <- function(values) if (!is.null(values)) I(as.vector(values))

scalars <- function(values) {
  plain <- as.vector(values)
  # R users write 5 where Python needs an int.
  whole <- is.double(plain) && isTRUE(all(plain %% 1 == 0 & abs(plain) <= .Machine$integer.max))
  items <- as.list(if (whole) as.integer(plain) else plain)
  if (is.character(plain)) items <- texts(plain)
  items[is.na(plain)] <- NaN
  stats::setNames(items, names(values))
}

doubles <- function(values, dim = length(values)) {
  values <- as.double(values)
  dim(values) <- dim
  values
}

texts <- function(values) if (!is.null(values)) as.list(enc2utf8(as.character(values)))

model_to_python <- function(fit) {
  if (!inherits(fit, "multidiscom")) abort("fit must come from multidiscom() or cv.multidiscom().")
  list(`__kind__` = "model", bytes = fit$model)
}

column_to_python <- function(column, ids = NULL, id = NULL, ordered = FALSE) {
  column <- plain_column(column)
  if (anyNA(levels(column))) levels(column)[is.na(levels(column))] <- "<NA>"
  coded <- if (is_text(column)) factor(column, levels(column) %or% unique(column), exclude = NA)
  list(
    `__kind__` = "column", values = doubles(coded %or% column), levels = texts(levels(coded)),
    factor = is.factor(column), ordered = ordered && is.ordered(column), index = texts(ids), id = id
  )
}

# `table` comes from as_table(). Only in responses do order and TRUE mean more than in numbers.
table_to_python <- function(table, id = NULL, responses = FALSE) {
  values <- table$values
  text <- list()
  is_words <- FALSE
  is_flag <- rep(is.logical(values), ncol(values))
  if (is.data.frame(values)) {
    columns <- unname(as.list(values))
    is_words <- vapply(columns, is_text, NA)
    is_flag <- vapply(columns, is.logical, NA)
    text <- lapply(columns[is_words], column_to_python, ordered = responses)
    columns[is_words] <- list(numeric(nrow(values)))
    # doubles() would copy every cell once more.
    values <- `dim<-`(as.double(unlist(lapply(columns, as.double))), dim(values))
  } else if (!is.double(values) || is.object(values)) {
    values <- doubles(values, dim(values))
  }
  list(
    `__kind__` = "table", numbers = values, names = texts(table$names), index = texts(table$ids),
    id = id, text = text, text_positions = as.list(which(is_words)),
    logical_positions = as.list(which(is_flag & responses))
  )
}

from_python <- function(node) {
  value <- switch(node$kind,
    null = return(NULL),
    raw = node$values,
    character = as.character(node$levels)[as.vector(node$values)],
    list = ,
    table = lapply(node$items, from_python),
    numbers_from_python(node)
  )
  if (length(node$dim) > 1) dim(value) <- as.vector(node$dim)
  if (length(node$names) > 0) names(value) <- as.character(node$names)
  if (node$kind == "table") {
    value <- list2DF(value)
    if (length(node$methods) > 0) attr(value, "methods") <- as.character(node$methods)
    if (length(node$rows) > 0) rownames(value) <- make.unique(as.character(node$rows))
  }
  value
}

numbers_from_python <- function(node) {
  value <- as.vector(node$values)
  value[is.nan(value)] <- NA
  storage.mode(value) <- node$kind
  value
}
