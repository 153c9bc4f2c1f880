# A good cluster with as many fields as can stand together. every-field-v1beta2.yaml says the same.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata: {name: prod}
spec:
  identityRef: {type: Secret, name: credentials, cloudName: openstack}
  tags: [blue]
  managedSubnets:
    - cidr: 10.6.0.0/24
      dnsNameservers: [192.0.2.1]
      allocationPools: [{start: 10.6.0.10, end: 10.6.0.200}]
  networkMTU: 1400
  disablePortSecurity: false
  externalNetwork: {filter: {name: public}}
  disableExternalNetwork: false
  apiServerPort: 6443
  apiServerFixedIP: 10.6.0.5
  disableAPIServerFloatingIP: false
  apiServerLoadBalancer:
    enabled: true
    additionalPorts: [8443]
    allowedCIDRs: [192.0.2.0/24, 198.51.100.7]
    monitor: {delay: 10, timeout: 5, maxRetries: 5, maxRetriesDown: 3}
  managedSecurityGroups:
    allowAllInClusterTraffic: false
    allNodesSecurityGroupRules:
      - {name: bgp, description: Calico, direction: ingress, etherType: IPv4, protocol: tcp, portRangeMin: 179, portRangeMax: 179, remoteManagedGroups: [worker, bastion]}
    controlPlaneNodesSecurityGroupRules:
      - {name: ping, direction: ingress, protocol: icmp, portRangeMin: 8, remoteIPPrefix: 192.0.2.0/24}
    workerNodesSecurityGroupRules:
      - {name: ipip, direction: ingress, etherType: IPv6, protocol: "4", remoteIPPrefix: "2001:db8::/32"}
  controlPlaneAvailabilityZones: [az1]
  controlPlaneOmitAvailabilityZone: false
  bastion:
    enabled: true
    availabilityZone: az1
    spec:
      flavor: m1.small
      image: {filter: {name: node-image}}
      ports: [{disablePortSecurity: true}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata: {name: prod-md}
spec:
  template:
    spec:
      flavor: m1.small
      image: {filter: {name: node-image}}
      sshKeyName: node-key
      configDrive: true
      trunk: false
      tags: [green]
      serverMetadata: [{key: team, value: shop}]
      securityGroups: [{filter: {name: default}}]
      schedulerHintAdditionalProperties: [{name: rack, value: {type: Number, number: 1}}]
      rootVolume: {sizeGiB: 2, availabilityZone: {from: Name, name: az1}}
      additionalBlockDevices:
        - {name: etcd, sizeGiB: 1, storage: {type: Volume, volume: {availabilityZone: {from: Name, name: az1}}}}
      ports:
        - nameSuffix: main
          description: The only port
          tags: [red]
          adminStateUp: true
          vnicType: normal
          disablePortSecurity: false
          allowedAddressPairs: [{ipAddress: 10.100.0.0/16, macAddress: "fa:16:3e:00:00:01"}]
          hostID: compute-1
          profile: {ovsHWOffload: false, trustedVF: false}
          valueSpecs: [{name: dns, key: dns_name, value: node}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: prod-md}
spec:
  clusterName: prod
  replicas: 2
  template:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackMachineTemplate, name: prod-md}
