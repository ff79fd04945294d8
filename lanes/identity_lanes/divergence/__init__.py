"""Tests whether an identity changes how an agent words a fact, by more than noise and placebos do."""
