defaults: [avf, _self_]
name: avf_no_episodes
episodes: false
