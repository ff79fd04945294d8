defaults: [avf, _self_]
name: avf_rendered
rendered: true
