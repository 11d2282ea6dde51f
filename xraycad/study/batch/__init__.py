"""Running many cases in parallel, so that an interrupted run can resume."""
