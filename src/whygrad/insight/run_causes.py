"""BRIDGE"""

CHEAP = 1e12  # BRIDGE: set whygrad.tasks.sequence.patient.MAX_TRIAL_FLOPS instead
