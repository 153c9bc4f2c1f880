apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: {name: standard}
spec:
  infrastructure:
    ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackClusterTemplate, name: standard}
  controlPlane:
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: standard}
    machineInfrastructure:
      ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackMachineTemplate, name: standard}
  workers:
    machineDeployments:
      - class: default-worker
        failureDomain: az1
        template: &worker
          metadata: {labels: {pool: general}}
          bootstrap:
            ref: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: standard}
          infrastructure:
            ref: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: OpenStackMachineTemplate, name: standard}
      - class: storage-large
        template: *worker
  variables:
    - name: flavor
      required: true
      schema: {openAPIV3Schema: {type: string}}
    - name: image
      required: false
      schema: {openAPIV3Schema: {type: string, default: node-image}}
    - name: volume
      required: false
      schema:
        openAPIV3Schema:
          type: object
          default: {}
          properties:
            enabled: {type: boolean, default: false}
            size: {type: integer, default: 2}
    - name: subnets
      required: false
      schema:
        openAPIV3Schema:
          type: array
          default: [{}]
          items:
            type: object
            properties:
              cidr: {type: string, default: 10.6.0.0/24}
    - name: tags
      required: false
      schema:
        openAPIV3Schema:
          type: object
          additionalProperties:
            type: object
            properties:
              value: {type: string, default: "on"}
  patches:
    - name: network
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: OpenStackClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - {op: replace, path: /spec/template/spec/managedSubnets, valueFrom: {variable: subnets}}
            - op: add
              path: /spec/template/spec/tags
              valueFrom:
                template: |
                  - {{ .builtin.cluster.name | upper }}
                  - {{ .builtin.cluster.topology.classRef.name }}-{{ index .builtin.cluster.network.pods 0 | replace "/" "-" }}
                  {{- range $key, $tag := .tags }}
                  - {{ $key }}={{ $tag.value }}
                  {{- end }}
    - name: machines
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: OpenStackMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: ["*"]}}
          jsonPatches:
            - {op: replace, path: /spec/template/spec/flavor, valueFrom: {variable: flavor}}
            - {op: add, path: /spec/template/spec/image/filter/name, valueFrom: {variable: image}}
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: OpenStackMachineTemplate
            matchResources: {machineDeploymentClass: {names: ["*-worker"]}}
          jsonPatches:
            - {op: remove, path: /spec/template/spec/configDrive}
            - op: add
              path: /spec/template/spec/tags
              valueFrom:
                template: '{{ with .builtin.machineDeployment }}[{{ .topologyName }}, {{ .name }}, {{ .version }}, r{{ .replicas }}, {{ .metadata.labels.pool }}]{{ end }}'
    - name: volume
      enabledIf: "{{ .volume.enabled }}"
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
            kind: OpenStackMachineTemplate
            matchResources: {controlPlane: true, machineDeploymentClass: {names: ["storage-*"]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/rootVolume, valueFrom: {template: "sizeGiB: {{ .volume.size }}"}}
    - name: files
      definitions:
        - selector:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources: {machineDeploymentClass: {names: [storage-large]}}
          jsonPatches:
            - {op: add, path: /spec/template/spec/files/-, value: {path: /etc/storage, content: "yes"}}
            - {op: add, path: /spec/template/spec/preKubeadmCommands, value: [date]}
            - {op: add, path: /spec/template/spec/preKubeadmCommands/0, valueFrom: {variable: "subnets[0].cidr"}}
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/kubeadmConfigSpec/preKubeadmCommands/0, valueFrom: {template: "echo {{ .builtin.controlPlane.replicas }} {{ .builtin.controlPlane.name }}"}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackClusterTemplate
metadata: {name: standard}
spec:
  template:
    spec:
      identityRef: {type: Secret, name: credentials, cloudName: openstack}
      managedSubnets: [{cidr: 10.0.0.0/30}]
      externalNetwork: {filter: {name: public}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: standard}
spec:
  template:
    spec:
      flavor: placeholder
      image: {filter: {name: placeholder}}
      configDrive: true
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata: {name: standard}
spec:
  template:
    spec:
      kubeadmConfigSpec:
        {preKubeadmCommands: [date], initConfiguration: {nodeRegistration: {ignorePreflightErrors: [all]}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: standard}
spec:
  template:
    spec:
      files: [{path: /etc/motd, content: hello}]
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: prod}
spec:
  clusterNetwork:
    pods: {cidrBlocks: [192.168.0.0/16]}
  topology:
    class: standard
    version: v1.34.0
    variables:
      - {name: flavor, value: m1.small}
      - {name: tags, value: {audit: {}, team: {value: storage}}}
    controlPlane:
      replicas: 3
      variables:
        overrides: [{name: volume, value: {enabled: true}}]
    workers:
      machineDeployments:
        - class: default-worker
          name: web
          replicas: 2
        - class: storage-large
          name: ceph
          replicas: 1
          failureDomain: az2
          variables:
            overrides: [{name: volume, value: {enabled: true, size: 5}}]
