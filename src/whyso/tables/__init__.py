"""Users' files: tables, what their columns hold, and expectations."""
