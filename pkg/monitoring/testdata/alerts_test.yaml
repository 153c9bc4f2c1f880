rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a failure fires at once and bridges the replacement
    interval: 1m
    input_series:
      - series: candor_machines{cluster_namespace="ns", cluster_name="a", state="failed", reason="NoValidHost"}
        values: _ _ 1 1 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: CandorMachineFailed}
      - eval_time: 2m
        alertname: CandorMachineFailed
        exp_alerts: &failed
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: NoValidHost}
            exp_annotations:
              summary: Machines of ns/a failed with NoValidHost.
              description: They must be replaced. Run kubectl candor why -n ns a
      - {eval_time: 10m, alertname: CandorMachineFailed, exp_alerts: *failed}
      - {eval_time: 15m, alertname: CandorMachineFailed}

  - name: a lasting problem fires across a change of leader, and a short one or a wait does not
    interval: 1m
    input_series:
      - series: candor_machines{pod="old", cluster_namespace="ns", cluster_name="a", state="blocked", reason="QuotaExceeded"}
        values: 2x3 stale
      - series: candor_machines{pod="new", cluster_namespace="ns", cluster_name="a", state="blocked", reason="QuotaExceeded"}
        values: _x4 2x10
      - series: candor_machines{cluster_namespace="ns", cluster_name="b", state="blocked", reason="InstanceNotReady"}
        values: _x3 1x2 stale
      - series: candor_machines{cluster_namespace="ns", cluster_name="c", state="pending", reason="InstanceBuilding"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CandorMachineBlocked}
      - eval_time: 5m
        alertname: CandorMachineBlocked
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: QuotaExceeded}
            exp_annotations:
              summary: Machines of ns/a are held up by QuotaExceeded.
              description: Run kubectl candor why -n ns a

  - name: a wait fires after half an hour, unless it is a pause
    interval: 1m
    input_series:
      - series: candor_machine_reason_age_seconds{cluster_namespace="ns", cluster_name="a", state="pending", reason="WaitingForImage"}
        values: 0+60x40
      - series: candor_machine_reason_age_seconds{cluster_namespace="ns", cluster_name="b", state="pending", reason="Paused"}
        values: 0+60x40
    alert_rule_test:
      - {eval_time: 30m, alertname: CandorMachineWaitingTooLong}
      - eval_time: 31m
        alertname: CandorMachineWaitingTooLong
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: WaitingForImage}
            exp_annotations:
              summary: Machines of ns/a have been at WaitingForImage for over 30 minutes.
              description: Run kubectl candor why -n ns a

  - name: an outage is one alert, and a watcher is stalled only if it does not say that it fails
    interval: 1m
    input_series:
      - series: candor_machines{cluster_namespace="ns", cluster_name="a", state="unobserved", reason="CloudUnreachable"}
        values: 3x20
      - series: candor_machines{cluster_namespace="ns", cluster_name="b", state="unobserved", reason="CloudUnreachable"}
        values: 4x20
      - {series: 'candor_watcher_last_success_timestamp_seconds{project="failing", region="r"}', values: 0x20}
      - {series: 'candor_watcher_failing{project="failing", region="r"}', values: 1x20}
      - {series: 'candor_watcher_last_success_timestamp_seconds{project="silent", region="r"}', values: 0x20}
      - {series: 'candor_watcher_failing{project="silent", region="r"}', values: 0x20}
      - {series: 'candor_watcher_last_success_timestamp_seconds{project="well", region="r"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: CandorMachinesUnobserved}
      - eval_time: 10m
        alertname: CandorMachinesUnobserved
        exp_alerts:
          - exp_labels: {severity: warning, reason: CloudUnreachable}
            exp_annotations:
              summary: "7 running machines cannot be observed: CloudUnreachable."
              description: A stopped or deleted server would go unnoticed. Run kubectl candor why -A
      - {eval_time: 15m, alertname: CandorWatcherStalled}
      - eval_time: 16m
        alertname: CandorWatcherStalled
        exp_alerts:
          - exp_labels: {severity: warning, project: silent, region: r}
            exp_annotations:
              summary: The watcher of project silent in r reports no error, but has had no answer from Nova for over 10 minutes.
              description: Check --cloud-poll-interval and --cloud-qps, and read the manager's log.

  - name: a leader without machines is present, and no leader is absent
    interval: 1m
    input_series:
      - series: candor_machine_ready_duration_seconds_count{role="worker"}
        values: 0x15 stale
    alert_rule_test:
      - {eval_time: 25m, alertname: CandorAbsent}
      - eval_time: 26m
        alertname: CandorAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Candor manager is leading, or Prometheus cannot scrape it.
              description: Check the capo-controller-manager Deployment and the candor target in Prometheus.

  - name: infrastructure that is held up or waits too long fires, and one that is paused or unobserved does not
    interval: 1m
    input_series:
      - series: candor_cluster_infrastructure{cluster_namespace="ns", cluster_name="a", state="blocked", reason="QuotaExceeded"}
        values: 1x10
      - series: candor_cluster_infrastructure{cluster_namespace="ns", cluster_name="b", state="unobserved", reason="CloudUnreachable"}
        values: 1x10
      - series: candor_cluster_infrastructure_reason_age_seconds{cluster_namespace="ns", cluster_name="c", state="pending", reason="Deleting"}
        values: 1560+60x10
      - series: candor_cluster_infrastructure_reason_age_seconds{cluster_namespace="ns", cluster_name="d", state="pending", reason="Paused"}
        values: 9000+60x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CandorClusterBlocked}
      - {eval_time: 4m, alertname: CandorClusterWaitingTooLong}
      - eval_time: 5m
        alertname: CandorClusterBlocked
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: QuotaExceeded}
            exp_annotations:
              summary: The infrastructure of ns/a is held up by QuotaExceeded.
              description: Run kubectl candor why -n ns a
      - eval_time: 5m
        alertname: CandorClusterWaitingTooLong
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: c, reason: Deleting}
            exp_annotations:
              summary: The infrastructure of ns/c has been at Deleting for over 30 minutes.
              description: Run kubectl candor why -n ns c

  - name: a failed boot fires at once, and in one alert only
    interval: 1m
    input_series:
      - series: candor_machines{cluster_namespace="ns", cluster_name="a", state="unhealthy", reason="ImagePullFailed"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: CandorMachineBlocked}
      - eval_time: 0m
        alertname: CandorGuestFailed
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: ImagePullFailed}
            exp_annotations:
              summary: "Machines of ns/a run and do not join: ImagePullFailed."
              description: Run kubectl candor why -n ns a

  - name: what is left behind fires for an hour, the first time and later
    interval: 1m
    input_series:
      - series: candor_left_behind_total{cluster_namespace="ns", cluster_name="a", kind="OpenStackMachine"}
        values: 1x99 2x99
    alert_rule_test:
      - eval_time: 0m
        alertname: CandorLeftBehind
        exp_alerts: &left
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a}
            exp_annotations:
              summary: A deletion in ns/a has left resources in OpenStack.
              description: Search the manager's log for LeftBehind, or run kubectl candor leftovers.
      - {eval_time: 61m, alertname: CandorLeftBehind}
      - {eval_time: 101m, alertname: CandorLeftBehind, exp_alerts: *left}
      - {eval_time: 161m, alertname: CandorLeftBehind}

  - name: drift fires once it has outlasted a repair
    interval: 1m
    input_series:
      - series: candor_machines_drifted{cluster_namespace="ns", cluster_name="a", reason="PortDrifted"}
        values: 2x10
      - series: candor_cluster_drifted{cluster_namespace="ns", cluster_name="a", reason="RouterDrifted"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 4m, alertname: CandorMachineDrifted}
      - {eval_time: 4m, alertname: CandorClusterDrifted}
      - eval_time: 5m
        alertname: CandorMachineDrifted
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: PortDrifted}
            exp_annotations:
              summary: "Machines of ns/a differ from their spec: PortDrifted."
              description: Run kubectl candor why -n ns a
      - eval_time: 5m
        alertname: CandorClusterDrifted
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a, reason: RouterDrifted}
            exp_annotations:
              summary: "The infrastructure of ns/a differs from its spec: RouterDrifted."
              description: Run kubectl candor why -n ns a

  - name: a shared host fires once a rollout would be over
    interval: 1m
    input_series:
      - series: candor_control_plane_quorum_at_risk{cluster_namespace="ns", cluster_name="a"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: CandorQuorumAtRisk}
      - eval_time: 30m
        alertname: CandorQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a}
            exp_annotations:
              summary: The loss of one host would cost the control plane of ns/a its quorum.
              description: Run kubectl candor why -n ns a

  - name: credentials fire from 14 days ahead
    interval: 1m
    input_series:
      # 14 days and 5 minutes.
      - series: candor_credentials_expiry_timestamp_seconds{cluster_namespace="ns", cluster_name="a"}
        values: 1209900x10
    alert_rule_test:
      - {eval_time: 5m, alertname: CandorCredentialsExpiring}
      - eval_time: 6m
        alertname: CandorCredentialsExpiring
        exp_alerts:
          - exp_labels: {severity: warning, cluster_namespace: ns, cluster_name: a}
            exp_annotations:
              summary: An application credential of ns/a expires in 13d 23h 59m 0s.
              description: Put a new one into its Secret. Run kubectl candor why -n ns a
