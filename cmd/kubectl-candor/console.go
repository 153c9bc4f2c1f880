package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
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
	connection, err := cloud.NewPool(cloud.DefaultOptions()).Connect(ctx, creds.OrRegion(server.Annotations[api.RegionAnnotation]))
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

// findServer returns an OpenStackServer that has a server.
func findServer(ctx context.Context, reader client.Reader, target why.Target) (*infrav1alpha1.OpenStackServer, error) {
	key, machine, server := client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, &clusterv1.Machine{}, &infrav1alpha1.OpenStackServer{}
	// A bastion has no Machine.
	if target.Kind == diagnosis.MachineKind && reader.Get(ctx, key, machine) == nil {
		key.Name = machine.Spec.InfrastructureRef.Name
	}
	if err := reader.Get(ctx, key, server); err != nil {
		return nil, fmt.Errorf("cannot find the server of %s in namespace %q: %w", target.Name, target.Namespace, err)
	}
	if server.Status.InstanceID == nil {
		return nil, fmt.Errorf("%s has no server yet, and so no console", target.Name)
	}
	return server, nil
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
