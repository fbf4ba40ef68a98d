# Fits each formula with lm. Usage: Rscript answers.R DATA.csv CASES.json OUT.json
library(splines)
args <- commandArgs(trailingOnly = TRUE)
invisible(Sys.setlocale("LC_COLLATE", "C"))
data <- read.csv(args[1], na.strings = "")
center <- function(x) scale(x, scale = FALSE)

answer <- function(case) {
  model <- do.call(lm, list(as.formula(case$formula), data, weights = if (!is.null(case$weights)) data[[case$weights]]))
  cov <- vcov(model)
  if (!is.null(case[["se"]])) cov <- sandwich::vcovHC(model, type = case[["se"]])
  if (!is.null(case$cluster)) {
    cov <- sandwich::vcovCL(model, cluster = data[names(residuals(model)), unlist(case$cluster)], type = "HC1")
  }
  table <- anova(model)
  list(case = case, coef = I(unname(coef(model))), stderr = I(unname(sqrt(diag(cov))[names(coef(model))])),
       df_resid = df.residual(model), aic = AIC(model), sum_sq = I(table$`Sum Sq`),
       fitted = I(unname(head(fitted(model), 2))))
}

answers <- lapply(jsonlite::read_json(args[2]), function(case) tryCatch(suppressWarnings(answer(case)), error = function(e) NULL))
lines <- sapply(Filter(Negate(is.null), answers), jsonlite::toJSON, auto_unbox = TRUE, digits = I(13), na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), args[3])
