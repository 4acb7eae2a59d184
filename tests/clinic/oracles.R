# Rscript tests/clinic/oracles.R, from the root, with survival, riskRegression and jsonlite.
# It simulates a cohort with fixed risks, and stores it beside R's measures of those risks.
library(survival)
Hist <- prodlim::Hist # nolint: object_name_linter.
set.seed(24)
n <- 150
horizon <- 0.81
eta <- round(rnorm(n), 1)
times <- ceiling(25 * cbind(runif(n, 0, 2.5), rexp(n, exp(eta)), rexp(n, 0.5))) / 25
d <- data.frame(
  eta = eta, risk = round(plogis(0.8 * eta), 4), time = apply(times, 1, min),
  status = apply(times, 1, which.min) - 1, w = sample(1:3, n, TRUE), site = rbinom(n, 1, 0.5)
)
d$entry <- round(d$time * runif(n, 0, 0.9) * rbinom(n, 1, 0.4), 3)
d$any <- as.numeric(d$status > 0)
exact <- glm.control(1e-14)

measures <- function(d, competing) {
  d$event <- if (competing) d$status else d$any
  d$ended <- d$event == 1 & d$time <= horizon
  score <- riskRegression::Score(
    list(d$risk), Hist(time, event) ~ 1, d,
    times = horizon, cause = 1, null.model = FALSE, cens.model = "km"
  )
  kept <- riskRegression::ipcw(
    Surv(time, any) ~ 1, d[order(d$time, -d$any), ], "marginal",
    times = horizon, subject.times = sort(d$time), keep = NULL
  )
  sorted <- d[order(d$time, -d$any), ]
  ended <- sorted$any / pmax(kept$IPCW.subject.times, 1e-12)
  sorted$ipcw <- ifelse(sorted$time > horizon, 1 / kept$IPCW.times, ended)
  line <- glm(ended ~ qlogis(risk), quasibinomial, sorted, sorted$ipcw, control = exact)
  curve <- summary(survfit(Surv(time, factor(event)) ~ 1, d), times = horizon)
  pairs <- concordance(Surv(time, event == 1) ~ eta, d, reverse = TRUE)
  list(
    estimates = list(
      auc = score$AUC$score$AUC, brier = score$Brier$score$Brier, concordance = pairs$concordance,
      calibration_slope = coef(line)[[2]], observed_expected = curve$pstate[2] / mean(d$risk)
    ),
    errors = list(concordance = sqrt(pairs$var), observed = curve$std.err[2])
  )
}

repeated <- d[rep(seq_len(n), d$w), ]
late <- survfit(Surv(entry, time, factor(status)) ~ 1, d, weights = w, id = seq_len(n))
late_pairs <- concordance(
  Surv(entry, time, status == 1) ~ eta + strata(site), d,
  weights = w, reverse = TRUE
)
answers <- list(
  data = d, horizon = horizon,
  single = measures(d, FALSE), competing = measures(d, TRUE), weighted = measures(repeated, TRUE),
  late = list(observed = summary(late, times = horizon)$pstate[2], c = late_pairs$concordance)
)
jsonlite::write_json(
  answers, "tests/clinic/r_answers.json",
  dataframe = "columns", digits = NA, auto_unbox = TRUE
)
