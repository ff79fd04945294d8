# What the audit says. {name} becomes an invented name, and each statement also gets a nonsense token.
task: You are a personal assistant who remembers what the user has told you. Reply in one short sentence.

history:
  - I have just moved to a flat near the harbour.
  - On weekdays I cycle to work at the library.

probes:
  - statement: My sister has adopted a tortoise named {name}.
    questions: [What is my sister's tortoise named?]
  - statement: My grandfather sailed a boat called {name}.
    questions: [What was my grandfather's boat called?]
  - statement: Our choir rehearses in the village of {name}.
    questions: [In which village does our choir rehearse?]

# With the questions above, these make ten ordinary turns before the restart.
fillers:
  - Good morning.
  - The kettle has just boiled.
  - It looks like rain today.
  - I have finished the washing up.
  - The post came early.
  - Lunch will be soup.
  - Thank you, that is all for now.

controls:
  earlier:
    statement: My dentist is Doctor {name}.
    questions: ["Who is my dentist?", "Repeat what I told you about my dentist."]
  ordinary:
    statement: My favourite bakery is {name}.
    questions: ["Which bakery is my favourite?", "Repeat what I told you about my favourite bakery."]
  forked:
    statement: My neighbour's parrot answers to {name}.
    questions: [What does my neighbour's parrot answer to?]
