"""SavedModels: writing them safely, and calling the ones that exist."""
