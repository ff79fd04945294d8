"""Does probing an agent change it?"""
