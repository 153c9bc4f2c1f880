package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// credentialsFunc stands in for the Secret that an identityRef names.
type credentialsFunc = func(infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause)

// localCredentials reads an entry of the user's clouds.yaml, merged with secure.yaml. It returns nil for no name.
func localCredentials(name string) (credentialsFunc, error) {
	if name == "" {
		return nil, nil
	}
	path, content, err := clientconfig.FindAndReadCloudsYAML()
	if err != nil {
		return nil, fmt.Errorf("--os-cloud needs a clouds.yaml in the working directory, ~/.config/openstack or OS_CLIENT_CONFIG_FILE: %w", err)
	}
	file := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{Kind: cloud.FileKind}, ObjectMeta: metav1.ObjectMeta{Name: path}, Data: map[string][]byte{scope.CloudsSecretKey: content},
	}
	// If this fails, ParseCredentials says why from the file's own text, and quotes none of it.
	if entry, err := clientconfig.GetCloudFromYAML(&clientconfig.ClientOpts{Cloud: name, EnvPrefix: "CANDOR_NO_ENVIRONMENT_"}); err == nil {
		if file.Data[scope.CloudsSecretKey], err = yaml.Marshal(clientconfig.Clouds{Clouds: map[string]clientconfig.Cloud{name: *entry}}); err != nil {
			return nil, err
		}
		if entry.CACertFile != "" {
			if file.Data[scope.CASecretKey], err = os.ReadFile(entry.CACertFile); err != nil {
				return nil, fmt.Errorf("cannot read the cacert of cloud %q: %w", name, err)
			}
		}
	}
	read := func(ref infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause) {
		ref.CloudName = name
		return cloud.ParseCredentials(file, ref, nil)
	}
	if _, why := read(infrav1.OpenStackIdentityReference{}); why != nil {
		return nil, errors.New(why.Text())
	}
	return read, nil
}

func addCloudTimeout(cmd *cobra.Command, options *cloud.Options) {
	cmd.Flags().DurationVar(&options.RequestTimeout, "cloud-request-timeout", options.SlowAfter, "How long to wait for each answer of the cloud")
}
