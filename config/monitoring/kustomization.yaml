# Needs the Prometheus Operator's CRDs, and manager-patch.yaml applied to the manager. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capo-system
resources:
  - scrape.yaml
  - alerts.yaml
configMapGenerator:
  - name: candor-dashboard
    files:
      - candor.json=dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
