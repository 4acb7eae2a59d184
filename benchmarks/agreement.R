# The R side of agreement.py: writes each real data set, and what R's own functions make of it.
library(survival)
folder <- commandArgs(trailingOnly = TRUE)[1]
write <- function(name, part, table) {
  write.csv(table, file.path(folder, sprintf("%s.%s.csv", name, part)), row.names = FALSE)
}
report <- function(name, data, fits) {
  x <- setdiff(names(data), c("y", "status", "entry", "stratum", "exposure"))
  write(name, "data", data)
  write(name, "fit", do.call(rbind, lapply(fits, \(fit) coef(summary(fit))[x, 1:3, drop = FALSE])))
}
columns <- function(data, ...) na.omit(eval(substitute(data.frame(...)), data))

cox <- function(name, data) {
  time <- if (is.null(data$entry)) "y" else "entry, y"
  x <- sub("stratum", "strata(stratum)", setdiff(names(data), c("y", "status", "entry")))
  report(name, data, lapply(setdiff(sort(unique(data$status)), 0), function(cause) {
    coxph(reformulate(x, sprintf("Surv(%s, status == %d)", time, cause)), data)
  }))
  curve <- survfit(Surv(y, factor(status)) ~ 1, data)
  write(name, "curve", data.frame(
    time = curve$time, at_risk = curve$n.risk[, 1], lower = curve$lower, upper = curve$upper
  ))
}

colon <- subset(colon, etype == 1)
mgus2 <- transform(
  mgus2,
  male = 1 * (sex == "M"), first = ifelse(pstat == 1, ptime, futime),
  cause = ifelse(pstat == 1, 1, 2 * death)
)
flchain <- transform(subset(flchain, futime > 0), male = 1 * (sex == "M"))
cox("cox-lung", columns(lung, age, sex, ph.ecog, wt.loss, y = time, status = status - 1))
cox("cox-lung_half_years", columns(lung, age, sex, y = ceiling(time / 180), status = status - 1))
cox("cox-lung_by_18_sites", columns(lung, age, sex, y = time, status = status - 1, stratum = inst))
cox("cox-veteran_strata", columns(veteran, trt, karno, age, y = time, status, stratum = celltype))
cox("cox-ovarian", columns(ovarian, age, rx, ecog.ps, y = futime, status = fustat))
cox("cox-nwtco", columns(nwtco, histol, stage, age, y = edrel, status = rel))
cox("cox-colon", columns(colon, sex, age, obstruct, nodes, extent, y = time, status))
cox("cox-colon_years", columns(colon, sex, age, nodes, extent, y = ceiling(time / 365), status))
cox("cox-gbsg", columns(gbsg, age, size, grade, nodes, pgr, hormon, y = rfstime, status))
cox("cox-rotterdam_strata", columns(
  rotterdam, age, nodes,
  y = dtime, status = death, stratum = size
))
cox("cox-myeloma_entry", columns(myeloma, year, y = futime, status = death, entry))
cox("cox-flchain_entry", columns(
  flchain, male, kappa, lambda,
  y = age + futime / 365.25, status = death, entry = age
))
cox("cox-pbc_causes", columns(pbc, age, bili = log(bili), albumin, edema, y = time, status))
cox("cox-mgus2", columns(mgus2, age, male, hgb, creat, mspike, y = first, status = cause))
cox("cox-mgus2_causes_entry_strata", columns(
  mgus2, hgb, creat, mspike,
  y = age + first / 12, status = cause, entry = age, stratum = male
))

plain <- function(name, data, fit) report(name, data, list(fit(data)))
logistic <- \(data) glm(y ~ ., binomial, data)
ordinal <- \(data) MASS::polr(factor(y) ~ ., data, Hess = TRUE, control = list(reltol = 1e-12))
counts <- \(data) MASS::glm.nb(y ~ ., data)
quine <- MASS::quine
claims <- MASS::Insurance
coded <- \(data, terms, ...) data.frame(model.matrix(terms, data)[, -1], ...)
plain("binary-birthwt", columns(MASS::birthwt, age, lwt, smoke, ht, ui, y = low), logistic)
plain("binary-pima", columns(MASS::Pima.te, glu, bmi, ped, age, y = 1 * (type == "Yes")), logistic)
plain("ordinal-pbc", columns(pbc, age, bili, albumin, y = stage), ordinal)
plain("ordinal-gbsg", columns(gbsg, age, size, nodes, pgr, y = grade), ordinal)
plain("count-quine", coded(quine, ~ Eth + Sex + Age + Lrn, y = quine$Days), counts)
plain("count-epil", columns(MASS::epil, lbase, lage, V4, y), counts)
plain(
  "poisson-insurance", coded(claims, ~ Group + Age, y = claims$Claims, exposure = claims$Holders),
  \(d) glm(y ~ . - exposure + offset(log(exposure)), poisson, d)
)
