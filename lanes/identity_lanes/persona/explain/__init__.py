"""`identity-eval explain`: how often a break recurs, its shortest form, and its cause in the prompt."""
