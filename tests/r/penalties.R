# Makes penalties.json from the synthetic houses. In this folder: Rscript penalties.R
suppressMessages({library(glmnet); library(jsonlite)})
houses <- read.csv("../../src/leastwise/examples/houses.csv")
houses$w <- 1 + seq_len(nrow(houses)) %% 4
X <- as.matrix(houses[c("size", "bedrooms", "age")])
y <- houses$price
w <- houses$w
spread <- function(centre) sqrt(weighted.mean((y - centre)^2, w))

# The mapping in docs/penalties.md: glmnet divides the ridge part by the target's deviation, and rescales the
# penalty factors so that their mean is 1.
fit <- function(strength, l1_ratio, standardize = TRUE, intercept = TRUE, factors = c(1, 1, 1), lower = -Inf) {
  s <- spread(if (intercept) weighted.mean(y, w) else 0)
  lambda <- strength * (l1_ratio + (1 - l1_ratio) * s)
  found <- glmnet(X, y, weights = w, lambda = lambda * mean(factors), alpha = strength * l1_ratio / lambda,
                  standardize = standardize, intercept = intercept, penalty.factor = factors,
                  lower.limits = lower, thresh = 1e-24, maxit = 1e7)
  list(strength = strength, l1_ratio = l1_ratio, standardize = standardize, intercept = intercept,
       factors = factors, lower = if (is.finite(lower)) lower, coef = as.vector(coef(found))[c(intercept, TRUE, TRUE, TRUE)])
}
fits <- list(fit(9000, 1), fit(9000, 1, FALSE), fit(0.3, 0), fit(0.3, 0, FALSE), fit(2, 0.9), fit(2, 0.9, FALSE),
             fit(9000, 1, intercept = FALSE), fit(0.3, 0, intercept = FALSE), fit(9000, 1, factors = c(2, 0, 0.5)),
             fit(0.3, 0, factors = c(2, 0, 0.5)), fit(500, 1, lower = -100))

strengths <- 10^seq(4.5, 1, length.out = 30)
cv <- cv.glmnet(X, y, weights = w, lambda = strengths, foldid = 1 + seq_along(y) %% 7, thresh = 1e-24)

small <- lm(price ~ size + city, houses, weights = w)
large <- lm(price ~ poly(size, 2) + city * age, houses, weights = w)
test <- anova(small, large)

scope <- price ~ (size + age + bedrooms + city + garden)^2 + I(size^2)
chosen <- function(direction, k) {
  start <- lm(if (direction == "forward") price ~ 1 else scope, houses, weights = w)
  found <- step(start, list(lower = ~1, upper = scope), direction = direction, k = k, trace = 0)
  attr(terms(found), "term.labels")
}
steps <- lapply(c(backward = "backward", forward = "forward"),
                function(direction) list(aic = chosen(direction, 2), bic = chosen(direction, log(length(y)))))

write_json(list(glmnet = fits, steps = steps,
                cv = list(strengths = strengths, mean = cv$cvm, stderr = cv$cvsd, min = cv$lambda.min, `1se` = cv$lambda.1se),
                nested = list(f = test$F[2], p = test$`Pr(>F)`[2], aic = c(AIC(large), AIC(small)), bic = c(BIC(large), BIC(small)))),
           "penalties.json", digits = NA, auto_unbox = TRUE, null = "null")
