// Package api is Candor's published contract: the condition types, reasons and
// annotations that it puts on CAPO's objects. It adds no kind and no field.
package api

import (
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
)

// Condition types on OpenStackMachines and OpenStackServers.
const (
	// ReadyCondition carries the specific cause. Cluster API mirrors it to the Machine.
	ReadyCondition = clusterv1beta1.ReadyCondition
	// InstanceReadyCondition carries the same message under stock CAPO's coarse reasons.
	InstanceReadyCondition = infrav1.InstanceReadyCondition
	// APIServerIngressReadyCondition covers a control plane's load balancer member or floating IP.
	APIServerIngressReadyCondition = infrav1.APIServerIngressReadyCondition
	// FloatingAddressFromPoolReadyCondition covers the address from spec.floatingIPPoolRef.
	FloatingAddressFromPoolReadyCondition = infrav1.FloatingAddressFromPoolReadyCondition
	// AuthenticatedCondition is False while the credentials are missing, malformed or rejected.
	AuthenticatedCondition clusterv1beta1.ConditionType = "OpenStackAuthenticationSucceeded"
	// CloudReachableCondition is False while the cloud cannot be asked. A running machine's Ready then keeps its value.
	CloudReachableCondition clusterv1beta1.ConditionType = "CloudReachable"
	// PausedCondition is True while the object or its Cluster is paused.
	PausedCondition clusterv1beta1.ConditionType = "Paused"
	// ClusterPausedCondition is present while Paused is True, and tells whether the pause is the Cluster's.
	ClusterPausedCondition clusterv1beta1.ConditionType = "ClusterPaused"
)

// ResourcesReadyCondition, on OpenStackClusters and OpenStackFloatingIPPools, carries the specific cause.
// Their other conditions keep stock CAPO's reasons.
const ResourcesReadyCondition clusterv1beta1.ConditionType = "ResourcesReady"

// GuestBootstrappedCondition, on an OpenStackMachine whose Node is late, tells what is known of the guest's boot. It never changes Ready.
const GuestBootstrappedCondition clusterv1beta1.ConditionType = "GuestBootstrapped"

// InSyncCondition, on OpenStackMachines, OpenStackServers and OpenStackClusters that have been ready, is False
// while the cloud lacks something that the spec asks for. It never changes Ready.
const InSyncCondition clusterv1beta1.ConditionType = "InSync"

// CredentialsLastingCondition is present, and False, from 14 days before the object's application credential expires.
const CredentialsLastingCondition clusterv1beta1.ConditionType = "CredentialsLasting"

// MaxMessageBytes is the longest message that a condition or Event carries.
const MaxMessageBytes = 1024
