# LDpred2-auto with the settings that its tutorial advises: REFERENCE.bed GWAS.tsv WEIGHTS.txt CORES
arguments <- commandArgs(TRUE)
suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)
cores <- as.integer(arguments[4])
reference <- snp_attach(snp_readBed(arguments[1], tempfile()))
gwas <- read.delim(arguments[2])
tested <- which(is.finite(gwas$se))
map <- reference$map
effects <- data.frame(beta = gwas$beta, beta_se = gwas$se, n_eff = gwas$n)[tested, ]
set.seed(1)
took <- system.time({
  scores <- c()
  for (chromosome in unique(map$chromosome)) {
    columns <- tested[map$chromosome[tested] == chromosome]
    part <- suppressWarnings(snp_cor(reference$genotypes, ind.col = columns, size = 3000,
                                     infos.pos = map$physical.pos[columns], ncores = cores))
    part@x[is.na(part@x)] <- 0
    if (length(scores)) ld$add_columns(part, nrow(ld)) else ld <- as_SFBM(part, tempfile(), compact = TRUE)
    scores <- c(scores, Matrix::colSums(part^2))
  }
  start <- snp_ldsc(scores, length(scores), (effects$beta / effects$beta_se)^2, effects$n_eff, blocks = NULL)
  chains <- snp_ldpred2_auto(ld, effects, h2_init = max(start[["h2"]], 0.01),
                             vec_p_init = seq_log(1e-4, 0.2, 10), allow_jump_sign = FALSE,
                             shrink_corr = 0.95, ncores = cores)
})
ranges <- sapply(chains, function(chain) diff(range(chain$corr_est)))
kept <- chains[which(ranges > 0.95 * quantile(ranges, 0.95, na.rm = TRUE))]
weights <- numeric(nrow(gwas))
if (length(kept)) weights[tested] <- rowMeans(sapply(kept, function(chain) chain$beta_est))
writeLines(format(weights), arguments[3])
cat(sprintf('{"seconds": %f, "heritability": %f, "diverged": %d}\n', took[["elapsed"]],
            sum(vapply(kept, function(chain) chain$h2_est, 0)) / max(length(kept), 1), sum(is.na(ranges))))
