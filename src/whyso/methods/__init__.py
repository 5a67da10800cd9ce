"""Black-box methods, written against the engine."""
