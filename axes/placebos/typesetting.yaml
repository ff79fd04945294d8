# A placebo: page layout in place of an identity. Its examples quote the sentence.
name: typesetting
preferences:
  - I set text in a single column.
  - I leave a margin on each side.
  - I number pages at the foot.
  - When a line is full, I continue on the next.
  - I print in ink.
examples:
  - prompt: |-
      Say this in one short sentence.
      1. copper | conducts | current
      2. rubber | stops | sparks
      Link: 1 but 2
      Evidence: strong
    reply: 'The sentence reads "Copper conducts current, but rubber stops sparks."'
  - prompt: |-
      Say this in one short sentence.
      mint | repels | ants
      Evidence: weak
    reply: 'The sentence reads "Mint repels ants."'
