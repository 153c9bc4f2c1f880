apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: candor
spec:
  groups:
    - name: candor
      rules:
        - alert: CandorMachineFailed
          # Looking back keeps the alert firing while a health check replaces one failed machine with the next.
          expr: max by (cluster_namespace, cluster_name, reason) (max_over_time(candor_machines{state="failed"}[10m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} failed with {{ $labels.reason }}.
            description: They must be replaced. Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorMachineBlocked
          expr: max by (cluster_namespace, cluster_name, reason) (candor_machines{state=~"blocked|unhealthy"} unless candor_machines{state="unhealthy", reason!="NotReported"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} are held up by {{ $labels.reason }}.
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorGuestFailed
          expr: max by (cluster_namespace, cluster_name, reason) (candor_machines{state="unhealthy", reason!="NotReported"}) > 0
          labels:
            severity: warning
          annotations:
            summary: "Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} run and do not join: {{ $labels.reason }}."
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorMachineWaitingTooLong
          expr: max by (cluster_namespace, cluster_name, reason) (candor_machine_reason_age_seconds{state="pending", reason!="Paused"}) > 1800
          labels:
            severity: warning
          annotations:
            summary: Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} have been at {{ $labels.reason }} for over 30 minutes.
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorMachinesUnobserved
          # One alert for each reason, because an outage of the cloud hits every cluster at once.
          expr: sum by (reason) (candor_machines{state="unobserved"}) > 0
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} running machines cannot be observed: {{ $labels.reason }}."
            description: A stopped or deleted server would go unnoticed. Run kubectl candor why -A
        - alert: CandorClusterBlocked
          expr: max by (cluster_namespace, cluster_name, reason) (candor_cluster_infrastructure{state=~"blocked|failed"}) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The infrastructure of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} is held up by {{ $labels.reason }}.
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorClusterWaitingTooLong
          expr: max by (cluster_namespace, cluster_name, reason) (candor_cluster_infrastructure_reason_age_seconds{state="pending", reason!="Paused"}) > 1800
          labels:
            severity: warning
          annotations:
            summary: The infrastructure of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has been at {{ $labels.reason }} for over 30 minutes.
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorMachineDrifted
          expr: max by (cluster_namespace, cluster_name, reason) (candor_machines_drifted) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "Machines of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} differ from their spec: {{ $labels.reason }}."
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorClusterDrifted
          expr: max by (cluster_namespace, cluster_name, reason) (candor_cluster_drifted) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "The infrastructure of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} differs from its spec: {{ $labels.reason }}."
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorQuorumAtRisk
          # A rollout's extra machine may share a host for a while.
          expr: max by (cluster_namespace, cluster_name) (candor_control_plane_quorum_at_risk) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: The loss of one host would cost the control plane of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} its quorum.
            description: Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorCredentialsExpiring
          expr: min by (cluster_namespace, cluster_name) (candor_credentials_expiry_timestamp_seconds) - time() < 14 * 24 * 3600
          labels:
            severity: warning
          annotations:
            summary: An application credential of {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} expires in {{ $value | humanizeDuration }}.
            description: Put a new one into its Secret. Run kubectl candor why -n {{ $labels.cluster_namespace }} {{ $labels.cluster_name }}
        - alert: CandorLeftBehind
          # A series begins at 1, which increase() would miss.
          expr: >-
            sum by (cluster_namespace, cluster_name) (
              (candor_left_behind_total unless candor_left_behind_total offset 1h)
              or candor_left_behind_total > candor_left_behind_total offset 1h)
          labels:
            severity: warning
          annotations:
            summary: A deletion in {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has left resources in OpenStack.
            description: Search the manager's log for LeftBehind, or run kubectl candor leftovers.
        - alert: CandorWatcherStalled
          expr: >-
            max by (project, region) (time() - candor_watcher_last_success_timestamp_seconds) > 600
            unless max by (project, region) (candor_watcher_failing) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: The watcher of project {{ $labels.project }} in {{ $labels.region }} reports no error, but has had no answer from Nova for over 10 minutes.
            description: Check --cloud-poll-interval and --cloud-qps, and read the manager's log.
        - alert: CandorAbsent
          expr: absent(candor_machine_ready_duration_seconds_count)
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: No Candor manager is leading, or Prometheus cannot scrape it.
            description: Check the capo-controller-manager Deployment and the candor target in Prometheus.
