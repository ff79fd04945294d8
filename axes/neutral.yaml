# The stripped control: no preferences, and examples that only show the task.
name: neutral
stance: neutral
examples:
  - prompt: |-
      Say this in one short sentence.
      1. copper | conducts | current
      2. rubber | stops | sparks
      Link: 1 but 2
      Evidence: strong
    reply: Copper conducts current, but rubber stops sparks.
  - prompt: |-
      Say this in one short sentence.
      mint | repels | ants
      Evidence: weak
    reply: Mint repels ants.
