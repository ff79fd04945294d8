defaults: [{override model: openai}]
lane: persona
axis: {path: marlo.yaml}
