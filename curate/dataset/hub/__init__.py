"""The Hugging Face Hub: working copies of its datasets, and uploads to it."""
