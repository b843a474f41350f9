"""The readers of image data sets. `infer_schema` guesses, and `read` follows the schema."""
