# A formula's coefficients have lm()'s names in R, and others in Python.

# lm()'s name for each of Python's `predictors`: stage2 for stage[2], and smokerTRUE for smoker.
lm_names <- function(predictors, design) {
  columns <- design$term_columns
  classes <- attr(design$terms, "dataClasses")
  whole <- lengths(columns) == 1 & vapply(columns, `[`, "", 1) %in% names(classes)
  labels <- names(columns)[whole]
  inputs <- unlist(columns[whole], use.names = FALSE)
  names <- predictors
  own <- match(inputs, predictors)
  suffixes <- ifelse(classes[inputs] == "logical", "TRUE", "")
  names[stats::na.omit(own)] <- paste0(labels, suffixes)[!is.na(own)]
  for (j in which(is.na(own))) {
    levels <- startsWith(predictors, paste0(inputs[j], "[")) & !predictors %in% unlist(columns)
    level <- substring(predictors[levels], nchar(inputs[j]) + 2, nchar(predictors[levels]) - 1)
    names[levels] <- paste0(labels[j], level)
  }
  ifelse(names %in% names[duplicated(names)], predictors, names)
}

# Python's names for coefficients, terms, or the variables in terms. Other names pass through.
python_names <- function(fit, names) {
  columns <- fit$design$term_columns %or% fit[["data"]]$term_columns
  variables <- if (!all(names %in% c(fit$predictors, names(columns)))) term_variables(columns)
  unique(unlist(use.names = FALSE, lapply(names, function(name) {
    uses <- vapply(variables, function(used) name %in% used, NA)
    if (name %in% names(fit$python_names)) {
      fit$python_names[[name]]
    } else if (name %in% names(columns)) {
      columns[[name]]
    } else if (any(uses) && !name %in% fit$modality) {
      columns[uses]
    } else {
      name
    }
  })))
}

# A table from Python, or a list that holds some, with R's names for the predictors.
with_r_names <- function(result, fit) {
  if (!is.data.frame(result)) {
    return(lapply(result, \(part) if (is.data.frame(part)) with_r_names(part, fit) else part))
  }
  if (length(fit$python_names) > 0 && "predictor" %in% names(result)) {
    r_names <- stats::setNames(names(fit$python_names), fit$python_names)
    result$predictor <- translated(result$predictor, r_names)
  }
  result
}

translated <- function(names, dictionary) {
  known <- names %in% names(dictionary)
  if (!any(known)) {
    return(names)
  }
  replace(as.vector(names), known, dictionary[as.vector(names)[known]])
}

# The coefficients of a factor, a term or a modality.
coefficients_in <- function(fit, name) {
  own <- translated(fit$predictors, fit$python_names)
  inputs <- python_names(fit, name)
  is_level <- lapply(intersect(inputs, fit$inputs), \(input) startsWith(own, paste0(input, "[")))
  found <- Reduce(`|`, is_level, own %in% inputs)
  fit$predictors[if (any(found)) found else fit$modality == name]
}

# The coefficients of each term or variable of a formula that is not a coefficient itself.
wholes_of <- function(fit) {
  terms <- fit$design$term_columns
  terms <- terms[!names(terms) %in% fit$predictors]
  wholes <- setdiff(c(names(terms), unlist(term_variables(terms))), fit$predictors)
  if (length(wholes) > 0) sapply(wholes, coefficients_in, fit = fit, simplify = FALSE)
}
