"""The baselines and experiments of the two papers that Villus builds on."""
