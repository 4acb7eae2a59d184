#' multidiscom: sparse multi-response regression for block-missing data
#'
#' Run [install_multidiscom()] once. Then follow `vignette("nhanes", package = "multidiscom")`.
#'
#' * Check the data: [diagnose()]. Reshape repeated visits: [to_wide()].
#' * Fit: [cv.multidiscom()], [multidiscom()], and [fit_chunks()] for data larger than memory.
#' * Read a fit: [summary.multidiscom()], [plot.multidiscom()], [methods_paragraph()].
#' * Report effects: [infer()], [confint.multidiscom()], [joint_test()].
#' * Predict: [predict.multidiscom()], [augment.multidiscom()].
#' * Resample: [stability_selection()], [modality_value()], [compare()].
#' * Share a model: [save_multidiscom()].
#'
#' @name multidiscom-package
#' @docType package
"_PACKAGE"
