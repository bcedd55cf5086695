"""SQL fragments that several query modules use."""

WHERE_STUDY = "WHERE study = $study"
WHERE_STUDY_TRAIT = "WHERE study = $study AND trait = $trait"
# `$build` is a study's `genome`, or the empty string if it states none.
STUDY_HAS_BUILD = "study IN (SELECT study FROM studies WHERE coalesce(genome, '') = $build)"
