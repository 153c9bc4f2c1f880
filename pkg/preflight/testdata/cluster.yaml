# Source: a chart or clusterctl
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: prod
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: prod-cp}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackCluster, name: prod}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata:
  name: prod
spec:
  identityRef: {name: credentials, cloudName: openstack}
  managedSubnets:
    - cidr: 10.6.0.0/24
  managedSecurityGroups: {}
  apiServerLoadBalancer: {enabled: yes}
  externalNetwork: {filter: {name: public}}
  # more cluster
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: prod-cp
spec:
  replicas: 3
  kubeadmConfigSpec: {initConfiguration: {nodeRegistration: {ignorePreflightErrors: [NumCPU, Mem]}}}
  machineTemplate:
    spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: prod-cp}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  name: prod-cp
spec:
  template:
    spec: {flavor: "m1.small", image: {filter: {name: "node-image"}}, rootVolume: {sizeGiB: 2}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: prod-md
spec:
  clusterName: prod
  replicas: 2
  template:
    spec:
      failureDomain: az1
      bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: prod-md}}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackMachineTemplate, name: prod-md}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: prod-md
spec:
  template:
    spec:
      files:
        - {path: /etc/motd, content: hello}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  name: prod-md
spec:
  template:
    spec:
      flavor: m1.small
      image: {filter: {name: node-image}}
      sshKeyName: node-key
      # more worker
