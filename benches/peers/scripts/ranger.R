# Rscript ranger.R forest|curve PREFIX THREADS: ranger, timed without reading the file.
arguments <- commandArgs(TRUE)
suppressMessages({library(bigsnpr); library(ranger)})
study <- snp_attach(snp_readBed(paste0(arguments[2], ".bed"), tempfile()))
x <- study$genotypes[]
x[is.na(x)] <- 0
colnames(x) <- paste0("v", seq_len(ncol(x)))
is_case <- study$fam$affection == 2

grow <- function(columns, importance, ...) {
  ranger(x = columns, y = factor(is_case), num.trees = 500, importance = importance,
         probability = TRUE, min.node.size = 1, num.threads = as.integer(arguments[3]),
         seed = 1, verbose = FALSE, ...)
}
out_of_bag <- function(forest) AUC(forest$predictions[, "TRUE"], as.integer(is_case))

took <- system.time({
  whole <- grow(x, "impurity")
  auc <- out_of_bag(whole)
  ranked <- order(-whole$variable.importance)
  size <- ncol(x)
  while (arguments[1] == "curve" && size > 1) {
    size <- max(size - floor(0.2 * size) - 1, 1)
    auc <- max(auc, out_of_bag(grow(x[, ranked[seq_len(size)], drop = FALSE], "none")))
  }
})
cat(sprintf('{"seconds": %f, "auc": %f}\n', took[["elapsed"]], auc))
