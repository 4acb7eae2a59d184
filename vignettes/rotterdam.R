# Develop a model on the Rotterdam cohort, and validate it on the German trial.
# Run it from the root as: Rscript vignettes/rotterdam.R
library(multidiscom)
library(survival)
set.seed(1)

# The trial took node-positive patients. A death after the last look for recurrence is censored.
old <- transform(
  subset(rotterdam, nodes > 0),
  days = rtime, event = pmax(recur, death * (dtime <= rtime))
)
new <- transform(
  gbsg,
  days = rfstime, event = status, size = cut(size, c(0, 20, 50, Inf), levels(old$size))
)
# Both cohorts are complete, so these gaps are simulated.
old[runif(nrow(old)) < 0.5, c("pgr", "er")] <- NA
new[runif(nrow(new)) < 0.5, c("pgr", "er")] <- NA

fit <- cv.multidiscom(
  Surv(days, event) ~ age + meno + size + I(grade > 2) + log(nodes) + hormon +
    log1p(pgr) + log1p(er),
  old,
  modalities = list(
    clinic = c("age", "meno", "size", "grade", "nodes", "hormon"), receptors = c("pgr", "er")
  )
)
checked <- write_report(
  fit, new,
  path = "vignettes/rotterdam.html", horizon = 1826,
  title = "Breast cancer in R's rotterdam and gbsg cohorts, with simulated gaps"
)
print(checked)
print(equation(fit, "clinic", times = 1826))

png("vignettes/rotterdam.png", 2100, 720, res = 150)
layout(t(1:3), widths = c(1, 1, 1.4))
par(cex = 0.9)
plot(checked)
plot(checked, "decision")
plot(fit, "survival", newx = new)
invisible(dev.off())
