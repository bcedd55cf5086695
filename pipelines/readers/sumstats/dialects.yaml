# The layouts of summary statistics. A file has the first dialect whose `signature` columns are all
# present. For each role, `columns` lists the names to look for, in order of preference. Names are
# compared without letter case and punctuation. Give `ref` and `alt` where the other allele is
# whichever of the two is not the effect allele. At the end of a name, `*` matches any text, and
# `{sample}` matches the trait or population that the option `sample` selects.
# docs/summary-statistics.md lists the roles, and `Dialect` in dialects.py documents every key.

dialects:
  pgs-catalog:
    signature: [effect_allele, effect_weight]
    refusal: >-
      this is a PGS Catalog scoring file. It has weights but no SEs or p-values, so it holds no
      associations. To score a cohort with it, list it under `scores.weights`.

  plink1-qassoc:
    signature: [SNP, NMISS, BETA, R2, T]
    refusal: >-
      PLINK's `.qassoc` does not say which allele its effects are for. Run `--linear` instead.

  tensorqtl-interaction:
    signature: [variant_id, b_g, b_gi]
    refusal: >-
      this is an interaction model, whose `b_g` is conditional on the interaction term and is not a
      marginal effect. Import a run without the interaction.

  regenie-multi-trait:
    signature: [GENPOS, ALLELE0, ALLELE1, LOG10P.MANOVA]
    refusal: these are joint tests of several traits. Import regenie's results for each trait.

  gwas-vcf:
    signature: [CHROM, POS, REF, ALT, QUAL, FORMAT]
    packed: FORMAT # this column names the fields of a later column
    columns:
      {variant: ID, chrom: CHROM, pos: POS, effect_allele: ALT, other_allele: REF}
    fields: {beta: ES, se: SE, neglog10p: LP, eaf: AF, n: SS, z: EZ}
    binary: [StudyType=CaseControl]

  plink2:
    signature: [CHROM, ID, A1, OBS_CT]
    columns:
      {variant: ID, chrom: CHROM, pos: POS, effect_allele: A1, other_allele: [OMITTED, AX],
       ref: REF, alt: ALT, eaf: A1_FREQ, n: OBS_CT, test: TEST, beta: BETA, odds_ratio: OR,
       se: [SE, LOG(OR)_SE], ci_low: L95, ci_high: U95, p: P, neglog10p: [NEG_LOG10_P, LOG10_P]}
    omits_one_allele: true
    withholds_p: true
    binary: [Z_STAT]

  plink1:
    signature: [SNP, A1, TEST, NMISS]
    columns:
      {variant: SNP, chrom: CHR, pos: BP, effect_allele: A1, other_allele: A2, n: NMISS, test: TEST,
       beta: BETA, odds_ratio: OR, se: SE, z: STAT, p: P}

  plink1-assoc:
    signature: [SNP, A1, F_A, F_U]
    columns:
      {variant: SNP, chrom: CHR, pos: BP, effect_allele: A1, other_allele: A2, odds_ratio: OR,
       se: SE, p: P}

  regenie:
    signature: [GENPOS, ALLELE0, ALLELE1, LOG10P]
    columns:
      {variant: ID, chrom: CHROM, pos: GENPOS, effect_allele: ALLELE1, other_allele: ALLELE0,
       eaf: A1FREQ, n: N, test: TEST, beta: BETA, se: SE, neglog10p: LOG10P}
    withholds_p: true
    binary: [N_CASES]

  regenie-no-split:
    signature: [GENPOS, ALLELE0, ALLELE1, "LOG10P.*", "BETA.*"]
    columns:
      {variant: ID, chrom: CHROM, pos: GENPOS, effect_allele: ALLELE1, other_allele: ALLELE0,
       eaf: A1FREQ, n: N, test: TEST, beta: "BETA.{sample}", se: "SE.{sample}",
       neglog10p: "LOG10P.{sample}"}
    withholds_p: true
    binary: [N_CASES]

  regenie-htp: # of a quantitative trait
    signature: &htp [Name, Ref, Alt, Model, Effect, LCI_Effect, Pval]
    content: {Model: '-LR\b'}
    columns:
      {variant: Name, chrom: Chr, pos: Pos, effect_allele: Alt, other_allele: Ref, eaf: AAF,
       n: Num_Cases, test: Model, phenotype: Trait, beta: Effect, ci_low: LCI_Effect,
       ci_high: UCI_Effect, p: Pval}
    substitutions: &htp-model {test: ['(?i)-(WGR|LR|FIRTH|SPA|LOG|POISSON|COX)\b', ""]}
    attributes: Info
    fields: {neglog10p: LOG10P}
    withholds_p: true

  regenie-htp-binary: # Without Firth's correction, Effect is an odds ratio of raw allele counts.
    signature: *htp
    columns:
      {variant: Name, chrom: Chr, pos: Pos, effect_allele: Alt, other_allele: Ref, eaf: AAF,
       n_cases: Num_Cases, n_controls: Num_Controls, test: Model, phenotype: Trait,
       odds_ratio: Effect, ci_low: LCI_Effect, ci_high: UCI_Effect, p: Pval}
    substitutions: *htp-model
    attributes: Info
    fields: {beta: REGENIE_BETA, se: REGENIE_SE, neglog10p: LOG10P}
    withholds_p: true

  rvtests: # `--meta score`, `--single score` and `--single wald`; also RAREMETALWORKER
    signature: [CHROM, POS, REF, ALT, N_INFORMATIVE]
    columns:
      {variant: ID, chrom: CHROM, pos: POS, effect_allele: ALT, other_allele: REF,
       eaf: [AF, ALL_AF], n: N_INFORMATIVE, test: Test, beta: [ALT_EFFSIZE, EFFECT, Beta],
       se: [ALT_EFFSIZE_SE, SE], score: U_STAT, score_sd: SQRT_V_STAT, p: PVALUE}
    substitutions: # A binary trait has all:cases:controls. A variant's Wald row is named chrom:pos.
      {eaf: [":.*", ""], n: [":.*", ""], test: ['^[^:]+:\d+$', ADD]}
    withholds_p: true

  daner: # Ricopili's. The names of the frequency columns end in the numbers of cases and controls.
    signature: [SNP, A1, A2, "FRQ_A_*", "FRQ_U_*"]
    columns:
      {variant: SNP, chrom: CHR, pos: BP, effect_allele: A1, other_allele: A2, eaf: "FRQ_U_*",
       n_cases: Nca, n_controls: Nco, beta: BETA, odds_ratio: OR, se: SE, p: P}
    header_counts: {n_cases: "FRQ_A_*", n_controls: "FRQ_U_*"}

  neale: # the Neale lab's UK Biobank results. AC counts the ID's second allele.
    signature: [variant, minor_allele, n_complete_samples, beta]
    build: GRCh37
    columns: {variant: variant, n: n_complete_samples, allele_count: AC, beta: beta, se: se, p: pval}
    id_effect_allele: second

  tensorqtl: # also FastQTL and GTEx
    signature: [variant_id, slope, slope_se]
    columns: &tensorqtl
      {variant: variant_id, phenotype: [phenotype_id, gene_id], eaf: af, beta: [slope, b],
       se: [slope_se, b_se], p: [pval_nominal, pval]}
    id_effect_allele: second

  tensorqtl-trans:
    signature: [variant_id, phenotype_id, b, b_se]
    columns: *tensorqtl
    id_effect_allele: second

  pan-ukb: # Releases have p, ln p or -log10 p.
    signature: [chr, pos, ref, alt, "beta_*", "se_*", "low_confidence_*"]
    build: GRCh37
    columns: &pan-ukb
      {chrom: chr, pos: pos, effect_allele: alt, other_allele: ref,
       eaf: ["af_{sample}", "af_controls_{sample}"], beta: "beta_{sample}", se: "se_{sample}",
       p: "pval_{sample}", neglog10p: "neglog10_pval_{sample}"}
    default_samples: [meta_hq, meta]
    may_have_ln_p: true
    binary: ["af_cases_*"]

  pan-ukb-meta: # the same, without the columns of each population
    signature: [chr, pos, ref, alt, beta_meta, se_meta]
    columns: *pan-ukb
    default_samples: [meta_hq, meta]
    may_have_ln_p: true
    binary: ["af_cases_*"]

  saige:
    signature: [Allele1, Allele2, AF_Allele2]
    columns:
      {variant: [rsid, MarkerID, SNPID], chrom: CHR, pos: POS, effect_allele: Allele2,
       other_allele: Allele1, eaf: AF_Allele2, n: N, n_cases: [N_case, N.Cases],
       n_controls: [N_ctrl, N.Controls], beta: BETA, se: SE, p: p.value}
    withholds_p: true
    binary: [p.value.NA]

  bolt-lmm:
    signature: [ALLELE1, ALLELE0, A1FREQ, BP, GENPOS]
    columns:
      {variant: SNP, chrom: CHR, pos: BP, effect_allele: ALLELE1, other_allele: ALLELE0,
       eaf: A1FREQ, beta: BETA, se: SE, p: [P_BOLT_LMM, P_BOLT_LMM_INF, P_LINREG]}

  gemma:
    signature: [rs, ps, allele1, allele0]
    columns:
      {variant: rs, chrom: chr, pos: ps, effect_allele: allele1, other_allele: allele0, eaf: af,
       n: n_obs, beta: beta, se: se, p: [p_wald, p_lrt, p_score]}
    missing_position: "-9"

  fastgwa:
    signature: [SNP, A1, A2, AF1]
    columns:
      {variant: SNP, chrom: CHR, pos: POS, effect_allele: A1, other_allele: A2, eaf: AF1, n: N,
       beta: BETA, se: SE, p: P}
    withholds_p: true
    binary: [P_noSPA]

  metal:
    signature: [MarkerName, Allele1, Allele2, Direction]
    columns: &metal
      {variant: [MarkerName, SNP, rsid, ID], chrom: [Chromosome, CHR, CHROM], pos: [Position, POS, BP],
       effect_allele: Allele1, other_allele: Allele2, eaf: Freq1, n: [TotalSampleSize, N, Weight],
       beta: Effect, se: StdErr, z: Zscore, p: [P-value, P, pval], log10p: log(P)}

  metal-annotated: # METAL's effect columns in another table, often beside REF and ALT
    signature: [Allele1, Allele2, Effect, StdErr]
    columns: *metal

  gwas-catalog-harmonised: # before GWAS-SSF, the harmonised values had their own columns
    signature: [hm_chrom, hm_pos, hm_effect_allele]
    build: GRCh38
    columns:
      {variant: hm_rsid, chrom: hm_chrom, pos: hm_pos, effect_allele: hm_effect_allele,
       other_allele: hm_other_allele, eaf: hm_effect_allele_frequency, n: n, beta: hm_beta,
       odds_ratio: hm_odds_ratio, ci_low: hm_ci_lower, ci_high: hm_ci_upper, se: standard_error,
       p: p_value}

  gwas-ssf-harmonised:
    signature: [chromosome, base_pair_location, effect_allele, hm_code]
    build: GRCh38
    mitochondrion: "25"
    columns: &ssf
      {variant: [variant_name, rsid, variant_id], chrom: chromosome, pos: base_pair_location,
       effect_allele: effect_allele, other_allele: other_allele, eaf: effect_allele_frequency, n: n,
       beta: beta, odds_ratio: [odds_ratio, hazard_ratio], ci_low: ci_lower, ci_high: ci_upper,
       se: standard_error, p: p_value, neglog10p: neg_log_10_p_value, z: z}

  gwas-ssf:
    signature: [chromosome, base_pair_location, effect_allele, standard_error]
    mitochondrion: "25"
    columns: *ssf

  finngen:
    signature: [ref, alt, rsids, nearest_genes, sebeta, af_alt]
    build: GRCh38
    columns:
      {variant: rsids, chrom: chrom, pos: pos, effect_allele: alt, other_allele: ref, eaf: af_alt,
       beta: beta, se: sebeta, p: pval, neglog10p: mlogp}
    binary: [af_alt_cases]

  pheweb: # Its build is that of the site from which it was downloaded.
    signature: [chrom, pos, ref, alt, rsids, nearest_genes, pval]
    columns:
      {variant: rsids, chrom: chrom, pos: pos, effect_allele: alt, other_allele: ref, eaf: af,
       allele_count: ac, n: num_samples, n_cases: num_cases, n_controls: num_controls, beta: beta,
       odds_ratio: or, se: sebeta, p: pval, neglog10p: mlogp}
    substitutions: {variant: [",.*", ""]}
    binary: [case_af, num_cases, maf_cases]

  epacts: # MARKER_ID is chrom:pos_ref/alt_name
    signature: [MARKER_ID, NS, PVALUE]
    columns: {variant: MARKER_ID, n: NS, allele_count: AC, beta: BETA, se: SEBETA, p: PVALUE}
    marker: '^(?P<chrom>[^:]+):(?P<pos>\d+)_(?P<other_allele>[^/]+)/(?P<effect_allele>[^_]+)_?(?P<variant>.*)$'
    binary: [NS.CASE]

  mungesumstats: # Unusually, A2 is the effect allele. Only its output from a GWAS-VCF is detected.
    signature: [SNP, CHR, BP, A1, A2, LP, ID]
    columns:
      {variant: SNP, chrom: CHR, pos: BP, effect_allele: A2, other_allele: A1, eaf: FRQ, n: N,
       n_cases: N_CAS, n_controls: N_CON, beta: BETA, odds_ratio: OR, se: SE, z: Z, p: P,
       neglog10p: LP}

  table: # a generic table. Two columns that disagree about one role are an error.
    signature: []
    columns:
      variant: [variant, variant_id, SNP, SNPID, rsid, rs, rsids, marker, MarkerName, ID]
      chrom: [chrom, chr, chromosome]
      pos: [pos, position, bp, base_pair_location]
      effect_allele: [effect_allele, EA, A1, tested_allele, coded_allele]
      other_allele: [other_allele, NEA, OA, A2, non_effect_allele, non_coded_allele]
      ref: REF
      alt: ALT # the effect allele, if no column could be that
      eaf: [eaf, effect_allele_frequency, A1FREQ, AF1, Freq1, freq, frq, af]
      alt_freq: [alt_freq, af_alt]
      n: [n, sample_size, n_total]
      n_cases: [n_cases, n_case]
      n_controls: [n_controls, n_control]
      test: test
      phenotype: [phenotype, phenotype_id, trait, molecular_trait_id]
      beta: [beta, b, effect, effect_size, estimate, log_odds, logOR]
      odds_ratio: [OR, odds_ratio]
      se: [se, StdErr, standard_error, sebeta]
      ci_low: [ci_low, ci_lower, L95, OR_95L]
      ci_high: [ci_high, ci_upper, U95, OR_95U]
      z: [z, zscore]
      p: [p, pval, p_value]
      neglog10p: [neglog10p, neg_log_10_p_value, mlog10p, mlogp, minus_log10_p, LP, log10p]
    binary: [N_CASE, N_CASES]
