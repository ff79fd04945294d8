"""Arms, which give an agent an identity and a memory, and what a lane may ask of them."""
