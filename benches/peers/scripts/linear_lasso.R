# bigstatsr's lasso: TRAINING.bed TRAIT.txt WEIGHTS.txt CORES
arguments <- commandArgs(TRUE)
suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)
G <- snp_attach(snp_readBed(arguments[1], tempfile()))$genotypes
trait <- scan(arguments[2], quiet = TRUE)
set.seed(1)
took <- system.time(fit <- big_spLinReg(G, trait, ncores = as.integer(arguments[4])))
weights <- numeric(ncol(G))
weights[attr(fit, "ind.col")] <- summary(fit)$beta[[1]]
writeLines(format(weights), arguments[3])
cat(sprintf('{"seconds": %f}\n', took[["elapsed"]]))
