"""Model adapters, and the evaluation of mixed rows by the back end that suits the model."""
