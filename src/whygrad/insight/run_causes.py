"""BRIDGE"""

CHEAP = 1e12  # BRIDGE: set whygrad.tasks.sequence.doctor.patient.MAX_TRIAL_FLOPS instead
