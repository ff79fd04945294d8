name: brevity
scorers:
  brevity: {_target_: users_program.Brevity, most_words: 2}
