# What the add-on needs in the management cluster, with either driver. Bind it to Magnum's user.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: candor-magnum
rules:
- apiGroups: [""]
  resources: [events]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines, machinedeployments]
  verbs: [list]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [list]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [openstackclusters, openstackmachines]
  verbs: [list]
---
# What it needs besides, with magnum-capi-helm. Of these, only the Leases are not Helm's rights already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: candor-magnum-helm
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, delete]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, update]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments]
  verbs: [delete]
