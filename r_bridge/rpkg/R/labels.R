# Value labels, as haven reads them. Python decides which columns are factors, as it does for files.

# A column's codes, named by their labels.
label_codes <- function(column) {
  codes <- attr(column, "labels", exact = TRUE)
  is_coded <- is.atomic(codes) && !is.null(names(codes)) && !is.factor(column)
  if (is_coded && !all(is.na(codes))) codes[!is.na(codes)]
}

# A reader makes a column with `codes` a factor, or else returns NULL. This one is for a new fit,
# where a response keeps its numbers unless its family has unordered levels.
label_reader <- function(settings) {
  function(column, name, codes, is_response) {
    if (is.null(codes)) {
      return(NULL)
    }
    family <- given_family(settings)
    if (is_by_response(family)) family <- as.list(family)[[name]] %or% "auto"
    is_factor <- if (is_response) isTRUE(one_family(family)[[1]] %in% c("binary", "classes"))
    labelled_factor(column, name, codes, codes_of(settings[["missing"]], name), is_factor)
  }
}

# New data are read as the fit's were, although they may have fewer values, or no labels.
fitted_label_reader <- function(fit) {
  function(column, name, codes, is_response) {
    known <- fit$value_labels[[name]]
    if (is.null(known) && !is.null(codes)) {
      # A model file has the levels, but not their codes.
      levels <- c(fit$predictors, sprintf("%s[%s]", name, fit$levels[[name]]))
      if (any(sprintf("%s[%s]", name, names(codes)) %in% levels)) known <- list(codes = codes)
    }
    are_codes <- !is.null(codes) || is.numeric(column) || any(column %in% known$codes)
    if (!is.null(known) && are_codes) {
      labelled_factor(column, name, codes %or% known$codes, known$missing, TRUE)
    }
  }
}

labelled_factor <- function(column, name, codes, missing, is_factor) {
  column <- without_codes(without_blanks(plain_column(column)), missing)
  values <- sort(unique(as.vector(column)), method = "radix")
  levels <- call_python(
    "value_levels",
    name = enc2utf8(name), values = to_python(I(values)), codes = to_python(I(unname(codes))),
    labels = texts(names(codes)), is_factor = is_factor
  )
  if (!is.null(levels)) {
    column <- factor(levels[match(column, values)], unique(levels))
    structure(column, origin = list(codes = codes, missing = missing))
  }
}

# The columns that `read` makes factors of, by name.
labelled_factors <- function(columns, codes, read, is_response = FALSE) {
  Filter(Negate(is.null), Map(read, columns, names(columns), codes, is_response))
}

# Tables from read_tables() with those factors, and in `value_labels` what each was made by.
with_value_labels <- function(data, read) {
  convert <- function(table) {
    if (length(table$codes) == 0) {
      return(table)
    }
    values <- as.data.frame(table$values)
    columns <- stats::setNames(as.list(values), table$names)
    factors <- labelled_factors(columns, table$codes, read, table$role == "y")
    if (length(factors) > 0) {
      table$values <- replace(values, match(names(factors), table$names), factors)
      table$value_labels <- lapply(factors, attr, "origin")
    }
    table
  }
  x <- lapply(if (data$joined) data$x else list(data$x), convert)
  data$x <- if (data$joined) x else x[[1]]
  data["y"] <- list(if (!is.null(data$y)) convert(data$y))
  made <- lapply(unname(c(x, list(data$y))), `[[`, "value_labels")
  data$value_labels <- c(attr(data$frame, "value_labels"), do.call(c, made))
  data
}

# The same for the predictors of a model frame.
with_labelled_predictors <- function(frame, data, read) {
  terms <- attr(frame, "terms")
  used <- which(rowSums(attr(terms, "factors")) > 0)
  codes <- lapply(as.list(attr(terms, "variables"))[used + 1], variable_codes, data, terms)
  factors <- labelled_factors(as.list(frame)[used], codes, read)
  frame[names(factors)] <- factors
  attr(attr(frame, "terms"), "dataClasses")[names(factors)] <- "factor"
  structure(frame, value_labels = if (length(factors) > 0) lapply(factors, attr, "origin"))
}

# And for its responses, once they are tables. cbind() has lost their labels.
with_labelled_left_side <- function(tables, data, read) {
  terms <- attr(tables$frame, "terms")
  if (!is.null(tables$y)) {
    parts <- cbind_parts(terms[[2]])
    given <- names(parts) %or% character(length(parts))
    names(parts) <- ifelse(nzchar(given), given, as.character(parts))
    tables$y$codes <- lapply(parts, variable_codes, data, terms)[tables$y$names]
  }
  with_value_labels(tables, read)
}

# Only a variable that stands alone has labels: log(dose) and I(site == 2) compute with the codes.
variable_codes <- function(code, data, terms) {
  if (is.name(code) || (is.call(code) && identical(code[[1]], quote(`$`)))) {
    label_codes(eval(code, data, environment(terms)))
  }
}
