#' Families of responses
#'
#' `family` in [cv.multidiscom()] and [multidiscom()] is one of these for all the responses, or a
#' list of them by response. Most responses need none.
#'
#' | Family | Also written | Default for | Model |
#' |---|---|---|---|
#' | `"continuous"` | `"gaussian"`, `"mgaussian"`, `gaussian()` | numbers | linear |
#' | `"binary"` | `"binomial"`, `binomial()` | two levels | logistic |
#' | `binomial("probit")` | | | probit |
#' | `"ordinal"` | | an ordered factor | proportional odds |
#' | `"ordered_probit"` | | | ordered probit |
#' | `"classes"` | `"multinomial"` | other factors and text | multinomial probit |
#' | `"poisson"` | `poisson()` | | Poisson |
#' | `"count"` | `event_count()`, `MASS::negative.binomial(theta)` | | negative binomial |
#' | `censored()` | | | tobit |
#' | `"cox"` | `"survival"`, `time_to_event()` | `Surv()` | proportional hazards |
#'
#' Coefficients are log odds, rate and hazard ratios, with the signs of [glm()], `MASS::polr()` and
#' [survival::coxph()]. Those of classes are probit, and a message says so for `"multinomial"`.
#'
#' As in survival, `Surv(start, stop, event)` is delayed entry, a factor status has competing causes
#' after its first level, and `strata()` in a formula gives each stratum its own baseline. So does
#' glmnet's `stratifySurv()`. Predictors cannot change with time. As in [glm()], the `offset()` of a
#' count is the log of its exposure.
#'
#' Logicals, and numbers with two values, are binary in `cv.multidiscom()`. With pairwise or Huber
#' moments, as by default in `multidiscom()`, they are continuous, as in [lm()].
#'
#' `"survival"` and `"cox"` need a `Surv()` or, as in glmnet, the columns `time` and `status`.
#'
#' @param lower,upper The floor and the ceiling, of which at least one is needed. A value at or past
#'   one says only that it is there.
#' @param event The column of `y` that is 1 or `TRUE` for an event, and 0 or `FALSE` for a censored
#'   time. A `Surv()` needs none.
#' @param censored The values of `event` that mean no event. Every other is then a cause.
#' @param entry,strata,exposure Columns of `y`: the time of entry, the stratum, and what a count is
#'   proportional to. [predict()] reads the last two from the new data.
#' @param link `"cloglog"` is proportional hazards. The coefficients of `"probit"` are positive for
#'   longer times.
#' @param dispersion \eqn{1/\theta}{1/theta}, which `NULL` estimates. Zero is Poisson.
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
time_to_event <- function(event = NULL, censored = NULL, entry = NULL, strata = NULL,
                          link = "cloglog") {
  require_columns(event = event, entry = entry, strata = strata)
  if (!is.null(censored)) censored <- as_vector(censored)
  as_family(
    "survival",
    event = event, censored = censored, entry = entry, strata = strata, link = link
  )
}

#' @rdname censored
#' @export
event_count <- function(exposure = NULL, dispersion = NULL) {
  require_columns(exposure = exposure)
  as_family("count", exposure = exposure, dispersion = dispersion)
}

require_columns <- function(...) {
  wrong <- Filter(\(name) !is.null(name) && !(is.character(name) && length(name) == 1), list(...))
  if (length(wrong) > 0) abort(sprintf("%s must be the name of a column of y.", names(wrong)[1]))
}

as_family <- function(kind, ...) {
  structure(Filter(Negate(is.null), list(`__kind__` = kind, ...)), class = "multidiscom_family")
}

family_words <- list(
  auto = "auto", continuous = "continuous", gaussian = "continuous", mgaussian = "continuous",
  binary = "binary", binomial = "binary", ordinal = "ordinal",
  ordered_probit = as_family("ordinal", link = "probit"), classes = "classes",
  multinomial = "classes", poisson = event_count(dispersion = 0), count = event_count(),
  survival = time_to_event(), cox = time_to_event()
)

glm_families <- list(
  `gaussian identity` = "continuous", `binomial logit` = "binary",
  `binomial probit` = as_family("binary", link = "probit"), `poisson log` = family_words$poisson
)

# Whether a value of one_family() is of this kind.
is_kind <- function(family, kind) identical(family[[1]], kind)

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
  if (any(vapply(if (by_name) given else list(given), identical, NA, "multinomial"))) say_probit()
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
    return(from_glm(family))
  }
  if (!is.character(family) || length(family) != 1 || !family %in% names(family_words)) {
    abort(sprintf(
      "family must be one of %s, censored(lower, upper) or time_to_event(event); or a list of %s",
      toString(dQuote(names(family_words), FALSE)), "those, named by response."
    ))
  }
  family_words[[family]]
}

from_glm <- function(family) {
  if (startsWith(family$family, "Negative Binomial(") && family$link == "log") {
    # Its name has only a rounded theta. The variance at a mean of one is 1 + 1 / theta.
    return(event_count(dispersion = family$variance(1) - 1))
  }
  glm_families[[paste(family$family, family$link)]] %or% abort(sprintf(
    "There is no %s family with a %s link here. Use %s.", family$family, family$link,
    "gaussian(), binomial(), binomial(\"probit\"), poisson() or \"count\""
  ))
}

say_probit <- function() {
  text <- "Classes have a probit model, whose coefficients are not log odds. See ?censored.\n"
  classes <- c("multidiscom_message", "message", "condition")
  message(structure(list(message = text, call = NULL), class = classes))
}

# A list with each response that Python should not judge by its values alone.
by_response <- function(families, by_name, data) {
  y <- data$y
  marks <- marks_of(y)
  if (!by_name) {
    named <- if (is.list(families)) unlist(families[c("event", "entry", "strata", "exposure")])
    if (is_kind(families, "survival") && length(c(marks, named)) == 0) marks <- glmnet_marks(y)
    own <- setdiff(y$names, c(unlist(marks), named))
    families <- sapply(own, function(name) families, simplify = FALSE)
  }
  responses <- setdiff(y$names, unlist(marks))
  if (length(unknown <- setdiff(names(families), responses)) > 0) {
    known <- quoted(responses)
    abort(sprintf("family names %s, but the responses are %s.", quoted(unknown), known))
  }
  families <- Filter(function(family) !identical(family, "auto"), families)
  for (name in names(marks)) families[[name]] <- marked(families[[name]], name, marks[[name]], y)
  if (length(bare <- Filter(\(f) is_kind(f, "survival") && is.null(f$event), families)) > 0) {
    abort(sprintf("Response %s has no events. Give it as Surv(time, event).", quoted(names(bare))))
  }
  read <- unlist(lapply(Filter(is.list, families), `[`, c("event", "strata")))
  factors <- if (is.data.frame(y$values)) Filter(is.factor, stats::setNames(y$values, y$names))
  c(families, lapply(factors[!names(factors) %in% c(names(families), read)], factor_family))
}

glmnet_marks <- function(y) {
  if (setequal(y$names, c("time", "status"))) {
    list(time = c(event = "status"))
  } else if (setequal(y$names, c("start", "stop", "status"))) {
    list(stop = c(event = "status", entry = "start"))
  }
}

# A family with the columns that a Surv(), strata() or an offset has given its response.
marked <- function(family, name, marks, y) {
  if ("exposure" %in% names(marks)) {
    if (!is_kind(family, "count")) refuse_offset()
  } else {
    family <- family %or% time_to_event()
    if (!is_kind(family, "survival")) {
      abort(sprintf("Response '%s' is a Surv(), so it takes no other family.", name))
    }
    status <- y$values[, match(marks[["event"]], y$names)]
    if (no_event %in% levels(status)) family$censored <- I(intersect(no_event, status))
  }
  if (length(twice <- intersect(names(marks), names(family))) > 0) {
    abort(sprintf("Response '%s' is given its %s twice. Leave it out of family.", name, twice[1]))
  }
  family[names(marks)] <- as.list(marks)
  family
}

# A factor has levels, even if their labels are numbers.
factor_family <- function(column) {
  n_levels <- nlevels(droplevels(without_blanks(column)))
  if (n_levels == 2) "binary" else if (is.ordered(column)) "ordinal" else "classes"
}
