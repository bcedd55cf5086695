"""What a reader must know about the association scans behind some results."""

import streamlit as st

SCALE_DESCRIPTIONS = {
    "original": "the trait's own units",
    "log_odds": "log odds",
    "rank_normal": "rank-based normal scores, in standard deviations",
    "rank_rescaled": "rank-based normal scores, rescaled to the trait's spread",
}


def render_scale_caption(scale: str | None) -> None:
    """Say that effects are rank-based, if `scale`, a value of `scans.scale`, is a rank scale."""
    if scale in ("rank_normal", "rank_rescaled"):
        st.caption(
            f"Beta, SE and p are on the scale of {SCALE_DESCRIPTIONS[scale]}. The "
            "untransformed beta is in the trait's own units."
        )
