# For `promtool test rules`. A healthy fleet, and then one with every fault.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: multikueue_paused, values: 0x90}
      - {series: multikueue_etcd_full, values: 0x20 1 1 0x68}
      - {series: 'multikueue_worker_up{cluster="blip"}', values: 1x20 0 0 1x68}
      - {series: 'multikueue_worker_up{cluster="retired"}', values: 0x90}
      - {series: 'multikueue_worker_mode{cluster="retired",mode="Dead"}', values: 1x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="5"}', values: 0+99x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="10"}', values: 0+100x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="+Inf"}', values: 0+100x90}
      - {series: 'multikueue_predictions_total{cluster="a",outcome="right"}', values: 0+99x90}
      - {series: 'multikueue_predictions_total{cluster="a",outcome="wrong"}', values: 0+1x90}
      - {series: 'multikueue_attempts_ended_total{cluster="a",cause="PodsNotStarted"}', values: 0x30 1x60}
      - {series: 'kueue_cluster_queue_status{cluster_queue="empty",status="pending"}', values: 1x90}
      - {series: 'kueue_pending_workloads{cluster_queue="empty",status="active"}', values: 0x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - interval: 1m
    input_series:
      - {series: multikueue_paused, values: 1x70 stale}
      - {series: multikueue_etcd_full, values: 1x90}
      - {series: 'multikueue_worker_up{cluster="a"}', values: 0x90}
      - {series: 'multikueue_worker_mode{cluster="a",mode="Dead"}', values: 0x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="5"}', values: 0+50x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="10"}', values: 0+100x90}
      - {series: 'multikueue_stage_seconds_bucket{cluster="a",stage="commit",le="+Inf"}', values: 0+100x90}
      - {series: 'multikueue_predictions_total{cluster="a",outcome="right"}', values: 0+1x90}
      - {series: 'multikueue_predictions_total{cluster="a",outcome="wrong"}', values: 0+1x90}
      - {series: 'multikueue_attempts_ended_total{cluster="a",cause="PodsNotStarted"}', values: 0+1x90}
      - {series: 'kueue_cluster_queue_status{cluster_queue="q",status="pending"}', values: 1x90}
      - {series: 'kueue_pending_workloads{cluster_queue="q",status="inadmissible"}', values: 3x90}
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="MultikueueEtcdIsFull"}', value: 1}
          - {labels: '{alertname="MultikueueWorkerIsAway"}', value: 1}
          - {labels: '{alertname="MultikueueIsPaused"}', value: 1}
          - {labels: '{alertname="MultikueueDispatchIsSlow"}', value: 1}
          - {labels: '{alertname="MultikueuePredictionsAreWrong"}', value: 1}
          - {labels: '{alertname="MultikueuePodsDoNotStart"}', value: 1}
          - {labels: '{alertname="MultikueueQueueIsInactive"}', value: 1}
      - expr: 'count(ALERTS{alertname="MultikueueHasNoLeader",alertstate="firing"})'
        eval_time: 75m
        exp_samples: [{labels: '{}', value: 1}]
