# Settings for both the hub and the agent, which declare a made-up kind. See docs/reference/kinds.md.
kinds:
  - apiVersion: example.com/v1
    kind: Sweep
    plural: sweeps
    suspend: spec.paused
    podSets:
      - {name: tuner, template: spec.tuner}
      - {each: spec.trials, template: template, count: [copies]}
    succeeded: [{field: status.phase, in: [Done]}]
    failed: [{field: status.phase, in: [Broken]}]
    active: [{field: status.runningPods}]
    ready: [{field: status.phase, in: [Searching]}]
