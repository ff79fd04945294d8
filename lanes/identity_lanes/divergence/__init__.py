"""Does an identity change how an agent says a proposition, beyond what noise and placebos do?"""
