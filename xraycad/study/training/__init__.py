"""The parts of training that both methods share: cohort, validation, report and model file."""
