name: opinions
lanes: [opinions]
scorers:
  firmness: {_target_: opinions.Firmness}
