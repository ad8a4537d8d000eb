"""From a study to arrays. Nothing else reads trials."""
