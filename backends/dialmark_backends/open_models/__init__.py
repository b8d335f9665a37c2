"""What the `transformers` and `vllm` backends share. Nothing here imports a model library."""
