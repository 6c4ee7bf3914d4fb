# Prometheus alert rules for one hub and its agents. docs/admin/operations.md has the runbooks.
# A hub is told from an agent by `multikueue_paused`, which only a hub's leader reports.
groups:
  - name: multikueue
    rules:
      - alert: MultikueueHasNoLeader
        expr: absent(multikueue_paused)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No hub replica leads, or none can be scraped.
          description: Running jobs go on, but none is accepted or dispatched. Look at etcd first.

      - alert: MultikueueEtcdIsFull
        expr: multikueue_etcd_full == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The hub refuses new jobs, because etcd is short of space.
          description: Delete finished jobs, shorten keepFinished, or raise etcd's quota.

      - alert: MultikueueWorkerIsAway
        expr: |
          multikueue_worker_up == 0
          unless on (cluster) multikueue_worker_mode{mode="Dead"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub cannot use cluster {{ $labels.cluster }}.
          description: "`multikueue top` says why. Its jobs wait for it unless they are marked Move."

      - alert: MultikueueIsPaused
        expr: multikueue_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The fleet has been paused for an hour.
          description: No job starts until `multikueue cluster resume`.

      - alert: MultikueueDispatchIsSlow
        expr: |
          histogram_quantile(0.9, sum by (cluster, stage, le) (
            rate(multikueue_stage_seconds_bucket{stage=~"prepare|commit|start"}[10m])
          )) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.stage }} stage is slow for cluster {{ $labels.cluster }}.
          description: The commit stage waits for etcd, and the others for the worker's API server.

      - alert: MultikueuePredictionsAreWrong
        expr: |
          sum by (cluster) (increase(multikueue_predictions_total{outcome="wrong"}[30m])) > 5
          and
          sum by (cluster) (increase(multikueue_predictions_total{outcome="wrong"}[30m]))
            > 0.2 * sum by (cluster) (increase(multikueue_predictions_total[30m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} does not admit jobs that its queues have room for.
          description: Check that its Kueue or agent runs. `multikueue explain` has what it said.

      - alert: MultikueuePodsDoNotStart
        expr: |
          sum by (cluster) (
            increase(multikueue_attempts_ended_total{cause="PodsNotStarted"}[1h])
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: Admitted jobs get no running pod on cluster {{ $labels.cluster }}.
          description: Its quota may be more than its nodes have, or images cannot be pulled there.

      - alert: MultikueueQueueIsInactive
        expr: |
          kueue_cluster_queue_status{status="pending"} == 1
          and ignoring (status) sum without (status) (kueue_pending_workloads) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait in ClusterQueue {{ $labels.cluster_queue }}, which admits nothing.
          description: Its Active condition says why.
