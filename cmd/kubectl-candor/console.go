package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/why"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/console"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/stock"
)

const consoleTail = 200

func (o *whyOptions) printConsole(cmd *cobra.Command, namespace string, args []string) error {
	if len(args) == 1 && !strings.Contains(args[0], "/") {
		args = []string{diagnosis.MachineKind, args[0]}
	}
	target, err := why.ParseTarget(namespace, args)
	if err != nil || !strings.HasSuffix(target.Kind, diagnosis.MachineKind) && target.Kind != diagnosis.OpenStackServerKind {
		return errors.Join(err, errors.New("--console needs one machine, as NAME, machine/NAME, osm/NAME or oss/NAME"))
	}
	ctx := cmd.Context()
	reader, err := kube.Connect(ctx, o.kube)
	if err != nil {
		return err
	}
	server, err := findServer(ctx, reader, target)
	if err != nil {
		return err
	}
	creds, err := o.credentialsFor(ctx, reader, server)
	if err != nil {
		return err
	}
	connection, err := cloud.NewPool(o.cloud).Connect(ctx, creds.OrRegion(server.Annotations[api.RegionAnnotation]))
	if err != nil {
		return errors.New(cause.Of(err).Text())
	}
	log, err := connection.Console(ctx, *server.Status.InstanceID)
	if err != nil {
		return errors.New(cause.Of(err).Text())
	}
	// A secret may begin before the cut.
	lines := strings.Split(strings.TrimRight(console.Redact(log), "\n"), "\n")
	_, err = io.WriteString(cmd.OutOrStdout(), strings.Join(lines[max(len(lines)-consoleTail, 0):], "\n")+"\n")
	return err
}

// findServer returns an OpenStackServer that has a server, or else as much of one as the machine's other objects tell.
func findServer(ctx context.Context, reader client.Reader, target why.Target) (*infrav1alpha1.OpenStackServer, error) {
	key, machine, server := client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, &clusterv1.Machine{}, &infrav1alpha1.OpenStackServer{}
	// A bastion has no Machine.
	if target.Kind == diagnosis.MachineKind && reader.Get(ctx, key, machine) == nil {
		key.Name = machine.Spec.InfrastructureRef.Name
	}
	err := reader.Get(ctx, key, server)
	if apierrors.IsNotFound(err) {
		err = describeServer(ctx, reader, key, server)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot find the server of %s in namespace %q: %w", target.Name, target.Namespace, err)
	}
	if ptr.Deref(server.Status.InstanceID, "") == "" {
		return nil, fmt.Errorf("%s has no server yet, and so no console", target.Name)
	}
	return server, nil
}

// describeServer fills in the ID and the identity, for a CAPO that has no OpenStackServers.
func describeServer(ctx context.Context, reader client.Reader, key client.ObjectKey, server *infrav1alpha1.OpenStackServer) error {
	machine, cluster, infra := &infrav1.OpenStackMachine{}, &clusterv1.Cluster{}, &infrav1.OpenStackCluster{}
	if err := reader.Get(ctx, key, machine); err != nil {
		return err
	}
	server.Namespace, server.Status.InstanceID = key.Namespace, new(cmp.Or(stock.ProvidedID(machine), ptr.Deref(machine.Status.InstanceID, "")))
	if machine.Spec.IdentityRef != nil {
		server.Spec.IdentityRef = *machine.Spec.IdentityRef
		return nil
	}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: machine.Labels[clusterv1.ClusterNameLabel]}, cluster); err != nil {
		return err
	}
	err := reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: cluster.Spec.InfrastructureRef.Name}, infra)
	server.Spec.IdentityRef = infra.Spec.IdentityRef
	return err
}

// credentialsFor reads the Secret as the user, never as the manager.
func (o *whyOptions) credentialsFor(ctx context.Context, reader client.Reader, server *infrav1alpha1.OpenStackServer) (*cloud.Credentials, error) {
	read := func(ref infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause) {
		return cloud.NewIdentities(reader, reader, nil).Credentials(ctx, server.Namespace, ref, nil)
	}
	hint := " To use your own clouds.yaml, pass --os-cloud."
	if o.osCloud != "" {
		var err error
		if read, err = localCredentials(o.osCloud); err != nil {
			return nil, err
		}
		hint = ""
	}
	creds, trouble := read(server.Spec.IdentityRef)
	if trouble != nil {
		return nil, errors.New(trouble.Text() + hint)
	}
	return creds, nil
}
