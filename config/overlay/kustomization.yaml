# All that Candor adds to CAPO's manifests. `make release` applies it to config/default of the CAPO module.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
- path: printer-columns.yaml
  target:
    kind: CustomResourceDefinition
    name: openstack(machines|servers).infrastructure.cluster.x-k8s.io
