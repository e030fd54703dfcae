"""SmolLM2 (Allal et al., 2025), a small language model, which knows which verbs go with which things."""
