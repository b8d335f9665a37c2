"""Low-rank adapters on a vision-language model, merged into it when trained."""
