#' Families of responses
#'
#' `family` in [cv.multidiscom()] and [multidiscom()] is one of these for all the responses, or a
#' list of them by response. Most responses need none.
#'
#' | Family | Also written | Default for | Model |
#' |---|---|---|---|
#' | `"continuous"` | `"gaussian"`, `"mgaussian"`, `gaussian()` | numbers | linear |
#' | `"binary"` | `"binomial"`, `binomial()` | two levels | probit |
#' | `"ordinal"` | | an ordered factor | ordered probit |
#' | `"classes"` | `"multinomial"` | other factors and text | multinomial probit |
#' | `censored()` | | | tobit |
#' | `time_to_event()` | `"survival"`, `"cox"` | `Surv(time, event)` | transformed probit |
#'
#' The coefficients are never log odds or log hazard ratios, and a message says so if `family` names
#' such a model. A positive one means a higher level, or a longer time.
#'
#' Logicals, and numbers with two values, are binary in `cv.multidiscom()`. With pairwise or Huber
#' moments, as by default in `multidiscom()`, they are continuous, as in [lm()].
#'
#' `"survival"` and `"cox"` need a `Surv()` or, as in glmnet, the columns `time` and `status`.
#'
#' @param lower,upper The floor and the ceiling, of which at least one is needed. A value at or past
#'   one says only that it is there.
#' @param event The column of `y` that is 1 or `TRUE` for an event, and 0 or `FALSE` for a censored
#'   time.
#' @return A value for `family`.
#' @examples
#' nhanes <- load_nhanes()
#' y <- with(nhanes$y, data.frame(hdl = pmin(hdl, 70), diabetes = factor(hba1c >= 6.5)))
#' x <- nhanes$x[c("age", "female", "bmi")]
#' fit <- multidiscom(x, y, family = list(hdl = censored(upper = 70)))
#' fit
#' predict(fit, x[1:3, ], type = "prob")
#' @export
censored <- function(lower = NULL, upper = NULL) as_family("censored", lower = lower, upper = upper)

#' @rdname censored
#' @export
time_to_event <- function(event) {
  if (!is.character(event) || length(event) != 1) abort("event must be the name of a column of y.")
  as_family("survival", event = event)
}

as_family <- function(kind, ...) {
  structure(list(`__kind__` = kind, ...), class = "multidiscom_family")
}

family_words <- c(
  auto = "auto", continuous = "continuous", gaussian = "continuous", mgaussian = "continuous",
  binary = "binary", binomial = "binary", ordinal = "ordinal", classes = "classes",
  multinomial = "classes", survival = "survival", cox = "survival"
)

# The settings with Python's `families`, from `family` and from the classes of the responses.
with_families <- function(settings, data = NULL) {
  if (!is.null(settings[["family"]]) && !is.null(settings[["families"]])) {
    abort("Give family or families, not both.")
  }
  given <- given_family(settings)
  settings$family <- NULL
  by_name <- is_by_response(given)
  families <- if (by_name) lapply(given, one_family) else one_family(given)
  if (by_name && (!all(nzchar(names(given))) || anyDuplicated(names(given)) > 0)) {
    abort("Name each response once in family, as in list(stage = \"ordinal\").")
  }
  say_probit(if (by_name) as.list(given) else list(given))
  if (!is.null(data$y)) families <- by_response(families, by_name, data)
  if (!is.null(data$offset)) {
    if (!all(unlist(families) %in% c("auto", "continuous"))) refuse_offset()
    families <- "continuous"
  }
  settings$families <- if (length(families) > 0) families else "auto"
  settings
}

given_family <- function(settings) settings[["family"]] %or% settings[["families"]] %or% "auto"

is_by_response <- function(family) {
  !is.null(names(family)) && !inherits(family, c("family", "multidiscom_family"))
}

one_family <- function(family) {
  if (is.function(family)) family <- as_input_error(family())
  if (inherits(family, "multidiscom_family")) {
    return(family)
  }
  if (inherits(family, "family")) {
    if (!paste(family$family, family$link) %in% fitted_links) {
      abort(sprintf(
        "There is no %s family with a %s link here. Use gaussian() or binomial(\"probit\").",
        family$family, family$link
      ))
    }
    family <- family$family
  }
  if (!is.character(family) || length(family) != 1 || !family %in% names(family_words)) {
    abort(sprintf(
      "family must be one of %s, censored(lower, upper) or time_to_event(event); or a list of %s",
      quoted(unique(family_words)), "those, named by response."
    ))
  }
  family_words[[family]]
}

fitted_links <- c("gaussian identity", "binomial logit", "binomial probit")

# These names promise log odds or log hazard ratios elsewhere.
say_probit <- function(given) {
  promises <- vapply(given, function(family) {
    if (is.function(family)) family <- family()
    word <- if (inherits(family, "family")) family$link else family[[1]]
    word %in% c("logit", "binomial", "multinomial", "cox")
  }, NA)
  if (any(promises)) {
    text <- paste(
      "This is a probit model. Its coefficients are not log odds or log hazard ratios, and a",
      "positive one means a higher level or a longer time. See ?censored.\n"
    )
    classes <- c("multidiscom_message", "message", "condition")
    message(structure(list(message = text, call = NULL), class = classes))
  }
}

# A list with each response that Python should not judge by its values alone.
by_response <- function(families, by_name, data) {
  y <- data$y
  events <- y$events
  if (!by_name) {
    if (identical(families, "survival") && setequal(y$names, c("time", "status"))) {
      events <- events %or% c(time = "status")
    }
    own <- setdiff(y$names, c(events, if (is.list(families)) families$event))
    families <- sapply(own, function(name) families, simplify = FALSE)
  }
  if (length(unknown <- setdiff(names(families), setdiff(y$names, events))) > 0) {
    known <- quoted(setdiff(y$names, events))
    abort(sprintf("family names %s, but the responses are %s.", quoted(unknown), known))
  }
  families <- Filter(function(family) !identical(family, "auto"), families)
  for (name in names(events)) {
    if (!identical(families[[name]] %or% "survival", "survival")) {
      abort(sprintf("Response '%s' is a Surv(), so it takes no other family.", name))
    }
    families[[name]] <- time_to_event(events[[name]])
  }
  if (length(bare <- names(Filter(\(family) identical(family, "survival"), families))) > 0) {
    abort(sprintf("Response %s has no events. Give it as Surv(time, event).", quoted(bare)))
  }
  factors <- if (is.data.frame(y$values)) Filter(is.factor, stats::setNames(y$values, y$names))
  c(families, lapply(factors[!names(factors) %in% c(names(families), events)], factor_family))
}

# A factor has levels, even if their labels are numbers.
factor_family <- function(column) {
  n_levels <- nlevels(droplevels(without_blanks(column)))
  if (n_levels == 2) "binary" else if (is.ordered(column)) "ordinal" else "classes"
}
