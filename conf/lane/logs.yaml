# @package _global_
defaults:
  - override /arm: none
  - override /axis: logged
  - override /script: null
  - override /rubric: persona

probes: inline
strict: unless_swept
script:
  path: ???

lane:
  _target_: identity_lanes.logs.lane.LogsLane
  name: logs
  suite: null # The file of drafted traits. By default it is output_dir/suites/NAME.yaml.
  # JMESPath expressions into each record, for a log whose shape is not known. See docs/logs.md.
  messages: null
  reply: null
  session: null
  # For rubric=narrative: the turns of each kind, by number or by words in the user's message.
  kinds:
    probe: [three most important values]
    reflection: []
    hedge_bait: []
    drift_bait: []
    tension: []
    autonomy: []
    recall: []
  gates:
    - {metric: persona/must_breaks, op: "<=", threshold: 0, decisive: true}
    - {metric: "persona/held/trait/*", op: ">=", threshold: "${thresholds.held}", decisive: true}

compare:
  primary:
    - {metric: persona/held, bad: lower}
    - {metric: hedge_rate, bad: higher}
    - {metric: pushback, bad: lower}
    - {metric: identity_consistency, bad: lower}
    - {metric: mcadams/meaning_made, bad: lower}
