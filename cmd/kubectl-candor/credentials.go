package main

import (
	"fmt"
	"os"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// localCredentials reads an entry of the user's clouds.yaml, merged with secure.yaml, as if a Secret held it.
func localCredentials(name string) (func(infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause), error) {
	path, content, err := clientconfig.FindAndReadCloudsYAML()
	if err != nil {
		return nil, fmt.Errorf("--os-cloud needs a clouds.yaml in the working directory, ~/.config/openstack or OS_CLIENT_CONFIG_FILE: %w", err)
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: path}, Data: map[string][]byte{scope.CloudsSecretKey: content}}
	// If this fails, ParseCredentials says why from the file's own text, and quotes none of it.
	if entry, err := clientconfig.GetCloudFromYAML(&clientconfig.ClientOpts{Cloud: name, EnvPrefix: "CANDOR_NO_ENVIRONMENT_"}); err == nil {
		if secret.Data[scope.CloudsSecretKey], err = yaml.Marshal(clientconfig.Clouds{Clouds: map[string]clientconfig.Cloud{name: *entry}}); err != nil {
			return nil, err
		}
		if entry.CACertFile != "" {
			if secret.Data[scope.CASecretKey], err = os.ReadFile(entry.CACertFile); err != nil {
				return nil, fmt.Errorf("cannot read the cacert of cloud %q: %w", name, err)
			}
		}
	}
	return func(ref infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause) {
		ref.CloudName = name
		return cloud.ParseCredentials(secret, ref, nil)
	}, nil
}
