"""`identity-eval repair`: a change to the prompt, proved on scenarios that the search never saw."""
