"""The probe audit."""
