apiVersion: v1
kind: Service
metadata:
  name: candor-metrics
  labels:
    app.kubernetes.io/name: candor
spec:
  selector:
    control-plane: capo-controller-manager
  ports:
    - name: metrics
      port: 8443
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: candor
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: candor
  endpoints:
    - port: metrics
      scheme: https
      authorization:
        credentials:
          name: candor-metrics-reader
          key: token
      tlsConfig:
        # The manager signs this certificate itself at each start. The token is good for /metrics only.
        insecureSkipVerify: true
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: candor-metrics-reader
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: candor-metrics-reader
  annotations:
    kubernetes.io/service-account.name: candor-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: candor-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: candor-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: candor-metrics-reader
subjects:
  - kind: ServiceAccount
    name: candor-metrics-reader
    namespace: capo-system
