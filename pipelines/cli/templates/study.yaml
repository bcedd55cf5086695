# One study. This file's name is the study's key, and paths are relative to this file.
# Remove the `#` before what you have, then run `interloci check`.

title: My first study
# description: One or two sentences for the dashboard.
# build: GRCh38                    # any label; positions compare only within one build
# aliases: {BMI_kg_m2: bmi}         # a trait's name in other studies, to replicate and pool it

# genotypes: ../data/chr*.bed      # or .pgen, .vcf.gz, .bcf, .bgen; one file, a list or a glob
# genotypes: {file: ../data/cross.csv, format: rqtl}
# genotypes: {file: ../data/geno.tsv, format: matrix, codes: {A: 0, H: 1, B: 2}, map: ../data/map.tsv}
# phenotypes: ../data/traits.csv   # a sample column, then a column per trait
# covariates: ../data/covariates.csv
# growth: ../data/heights.csv      # repeated measurements, whose curves give traits
# samples: ../data/keep.txt
# genes: ../data/genes.gtf.gz
# sumstats: [{trait: bmi, file: ../data/bmi.regenie}]

# An analysis runs when its section is present. `{}` means the defaults.
# qc: {min_call_rate: 0.95}       # also gives principal components and relatedness
# gwas: {model: mixed, min_maf: 0.01}   # also gives loci and heritability
# joint: {}                        # the separate signals within each locus
# ldsc: {}                         # LD-score regression
# scores: {}                       # cross-validated polygenic scores
# pairwise: {traits: [height]}     # every pair of variants, with a verdict on each finding
# iform: {traits: [height], order: 2, heredity: strong}
# losirf: {traits: [height], stratify: sex}   # random forests, for weak signals in large cohorts
# coordinated: {pcs: 10}           # do polygenic scores from different chromosomes interact?
# eqtel: {expression: ../data/expression.bed.gz, annotations: [../data/dnase.bed]}   # fine-mapped eQTLs
# interpret: {gene_sets: [../data/reactome.gmt]}              # genes and pathways; needs `genes`
# morphology: {cells: ../data/cells.csv, control: scramble}   # knock-downs; needs no genotypes
# regle: {waveforms: ../data/blows.csv, preset: spirogram}    # traits learned from curves
# lv_mass: {segmentations: "../data/mri/{sample}/seg.nii.gz"} # traits from cardiac MRI
