"""The probe audit, and the checks of a study's own probes and sessions."""
