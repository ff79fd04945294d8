"""Character cards, V1 to V3: their files, macros and lorebooks."""
