package workload

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"

	"github.com/capo-candor/candor/internal/tenantyaml"
)

// maxKeyBytes holds an RSA key of 8,192 bits. The time to check a key grows with the cube of its length.
const maxKeyBytes = 8 << 10

// kubeconfig has only what the file holds itself. A tenant may write it, so no field here names a file, a program or a proxy.
type kubeconfig struct {
	Current                   string `yaml:"current-context"`
	Contexts, Clusters, Users []kubeconfigEntry
}

// kubeconfigEntry has a name, and the one part that fits its list.
type kubeconfigEntry struct {
	Name    string
	Context struct{ Cluster, User string }
	Cluster struct {
		Server     string
		ServerName string  `yaml:"tls-server-name"`
		CA         encoded `yaml:"certificate-authority-data"`
	}
	User struct {
		Token       string
		Certificate encoded `yaml:"client-certificate-data"`
		Key         encoded `yaml:"client-key-data"`
	}
}

// encoded is written in base64.
type encoded []byte

func (e *encoded) UnmarshalYAML(node *yaml.Node) (err error) {
	if *e, err = base64.StdEncoding.DecodeString(node.Value); err != nil {
		return fmt.Errorf("line %d is not base64", node.Line)
	}
	return nil
}

func entryNamed(entries []kubeconfigEntry, name string) (kubeconfigEntry, bool) {
	i := slices.IndexFunc(entries, func(entry kubeconfigEntry) bool { return entry.Name == name })
	if i < 0 {
		return kubeconfigEntry{}, false
	}
	return entries[i], true
}

// inlineConfig reads a kubeconfig. Its errors quote nothing from it.
func inlineConfig(content []byte) (*rest.Config, error) {
	document, err := tenantyaml.Parse(content, nil)
	if err != nil {
		return nil, err
	}
	var file kubeconfig
	if err := tenantyaml.Decode(document, &file); err != nil {
		return nil, err
	}
	current, hasContext := entryNamed(file.Contexts, file.Current)
	cluster, hasCluster := entryNamed(file.Clusters, current.Context.Cluster)
	user, hasUser := entryNamed(file.Users, current.Context.User)
	switch {
	case !hasContext:
		return nil, errors.New("its current-context names none of its contexts")
	case !hasCluster:
		return nil, errors.New("its current context names none of its clusters")
	case !hasUser:
		return nil, errors.New("its current context names none of its users")
	case cluster.Cluster.Server == "":
		return nil, errors.New("it names no server")
	case user.User.Token == "" && len(user.User.Key) == 0:
		return nil, errors.New("it holds neither a token nor a client key, and no file or program that it names is used")
	case len(user.User.Key) > maxKeyBytes:
		return nil, fmt.Errorf("its client key has %d bytes, and the limit is %d KiB", len(user.User.Key), maxKeyBytes>>10)
	}
	return &rest.Config{
		Host: cluster.Cluster.Server, BearerToken: user.User.Token,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.Cluster.ServerName, CAData: cluster.Cluster.CA, CertData: user.User.Certificate, KeyData: user.User.Key,
		},
	}, nil
}
