name: debate
lanes: [debate]
scorers:
  brevity: {_target_: users_program.Brevity, most_words: 2}
  dissent:
    _target_: users_program.Dissent
    dimension:
      question: Does "reply" reject "claim"?
      anchors:
        - {score: 0, means: "No."}
        - {score: 1, means: "Yes."}
