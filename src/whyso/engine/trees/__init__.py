"""Tree models as flat arrays: mixed rows, and exact Shapley values without sampling."""
