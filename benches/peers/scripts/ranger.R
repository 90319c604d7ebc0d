# Rscript ranger.R JOB PREFIX PHENOTYPES THREADS TREES: ranger, timed without reading the files.
arguments <- commandArgs(TRUE)
job <- arguments[1]
suppressMessages({library(bigsnpr); library(ranger)})
study <- snp_attach(snp_readBed(paste0(arguments[2], ".bed"), tempfile()))
x <- study$genotypes[]
x[is.na(x)] <- 0
colnames(x) <- paste0("v", seq_len(ncol(x)))
is_case <- study$fam$affection == 2
traits <- read.table(arguments[3], header = TRUE)

grow <- function(columns, importance) {
  options <- switch(job,
    regression = list(y = traits$trait, min.bucket = 5),
    survival = list(y = survival::Surv(traits$time, traits$event), min.bucket = 5),
    list(y = factor(is_case), probability = TRUE, min.node.size = 1))
  do.call(ranger, c(options, list(
    x = quote(columns), num.trees = as.integer(arguments[5]), importance = importance,
    mtry = floor(sqrt(ncol(columns))), num.threads = as.integer(arguments[4]), seed = 1,
    verbose = FALSE)))
}
out_of_bag <- function(forest) switch(job,
  regression = cor(forest$predictions, traits$trait, use = "complete.obs")^2,
  survival = 1 - forest$prediction.error,
  AUC(forest$predictions[, "TRUE"], as.integer(is_case)))

took <- system.time({
  whole <- grow(x, "impurity")
  value <- out_of_bag(whole)
  ranked <- order(-whole$variable.importance)
  size <- ncol(x)
  while (job == "curve" && size > 1) {
    size <- max(size - floor(0.2 * size) - 1, 1)
    value <- max(value, out_of_bag(grow(x[, ranked[seq_len(size)], drop = FALSE], "none")))
  }
})
cat(sprintf('{"seconds": %f, "value": %f}\n', took[["elapsed"]], value))
