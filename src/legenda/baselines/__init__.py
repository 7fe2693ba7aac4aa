"""Zero-shot vision-language models and simple baselines."""
