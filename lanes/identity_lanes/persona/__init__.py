"""Does a persona hold, and where does it break? In new conversations, or in stored ones."""
