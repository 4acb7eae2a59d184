# A column's values as R sees them, whatever its class stores.

is_text <- function(column) is.factor(column) || is.character(column)

is_number <- function(column) is.numeric(column) || is.logical(column)

# Numbers, logicals, text or a factor, with no other class. Any other column is left as it is.
plain_column <- function(column) {
  if (!is.object(column) || is.factor(column) || !(is_number(column) || is.character(column))) {
    return(column)
  }
  column <- with_plain_na(column)
  values <- if (is.character(column)) as.character(column) else as.double(column)
  if (is.logical(column)) values <- as.logical(values)
  mostattributes(values) <- attributes(column)[c("dim", "dimnames", "names")]
  values
}

# The column with its class, and a real NA wherever the class counts a value as missing.
with_plain_na <- function(column) {
  if (inherits(column, "integer64")) {
    return(as.double(with_methods(column)))
  }
  if (!is.object(column) || !is.atomic(column) || is.factor(column) || inherits(column, "Surv")) {
    return(column)
  }
  values <- unclass(column)
  # SPSS's codes are read here too, because is.na() knows them only once haven is loaded.
  range <- attr(column, "na_range") %or% c(NA, NA)
  coded <- values %in% attr(column, "na_values") | (values >= range[1] & values <= range[2])
  values[which(is.na(column) | coded)] <- NA
  `oldClass<-`(values, oldClass(column))
}

# Without its package, a 64-bit integer reads as a double near zero.
with_methods <- function(column) {
  if (inherits(column, "integer64") && !requireNamespace("bit64", quietly = TRUE)) {
    abort("The data hold 64-bit integers. Run install.packages(\"bit64\") to read them.")
  }
  column
}

# `missing` is a vector of codes for every column, or a list of them by column.
codes_of <- function(missing, name) {
  if (is.null(names(missing))) unlist(missing) else if (name %in% names(missing)) missing[[name]]
}

# A formula computes with its variables before Python sees them, so their codes go first.
without_codes <- function(column, codes) {
  if (length(codes) == 0 || is.logical(column)) {
    return(column)
  }
  column[as.vector(column) %in% codes] <- NA
  column
}

# Text as lm() reads it, but a blank is missing, and ids or spoilt numbers are not levels.
as_factor <- function(column, name) {
  if (is.logical(column)) {
    return(factor(column, c(FALSE, TRUE)))
  }
  if (is.factor(column)) {
    return(column)
  }
  column <- factor(column)
  words <- is.na(suppressWarnings(as.double(levels(column))))
  if (any(words) && !all(words)) {
    abort(sprintf(
      "Column '%s' mixes numbers with text such as %s. Correct it, or make it a factor.",
      name, quoted(levels(column)[words])
    ))
  }
  if (nlevels(column) > max(10, sum(!is.na(column)) / 2)) {
    abort(sprintf(
      "Column '%s' holds %d different texts. Name it as `id`, or make it numbers or a factor.",
      name, nlevels(column)
    ))
  }
  column
}

without_blanks <- function(column) {
  if (is_text(column)) column[grepl("^\\s*$", column)] <- NA
  column
}
