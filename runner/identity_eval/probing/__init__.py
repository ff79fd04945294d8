"""The probe audit, which checks that asking an agent a probe leaves no trace in it."""
