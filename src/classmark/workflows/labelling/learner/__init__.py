"""The query and update loop of `ActiveLearner`."""
