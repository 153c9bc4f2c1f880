# The manager serves metrics on its pod's loopback only, as stock's does. This JSON
# patch serves them over TLS to callers that may get /metrics. The last flag wins.
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --diagnostics-address=:8443
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --insecure-diagnostics=false
