"""What every other package stands on: tables, results, storage, errors, seeds and progress."""
