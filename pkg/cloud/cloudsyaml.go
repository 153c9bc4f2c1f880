package cloud

import (
	"cmp"
	"strings"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"go.yaml.in/yaml/v3"

	"github.com/capo-candor/candor/internal/tenantyaml"
)

// cloudEntry is one cloud of the file.
type cloudEntry struct {
	clientconfig.Cloud
	// trustID is a field that gophercloud's type lacks.
	trustID string
}

// readClouds parses the file and leaves its entries undecoded, so that a fault in one harms nobody else.
// Its errors quote nothing from the file.
func readClouds(content []byte) (map[string]yaml.Node, error) {
	document, err := tenantyaml.Parse(content, func(document *yaml.Node) {
		for _, root := range document.Content {
			lowerKeys(root)
		}
	})
	if err != nil {
		return nil, err
	}
	var file struct{ Clouds map[string]yaml.Node }
	err = tenantyaml.Decode(document, &file)
	return file.Clouds, err
}

func decodeEntry(node *yaml.Node) (entry cloudEntry, err error) {
	if err := tenantyaml.Rekey(node, lowerKeys); err != nil {
		return entry, err
	}
	var extra struct {
		Auth struct {
			TrustID string `yaml:"trust_id"`
		}
	}
	err = cmp.Or(tenantyaml.Decode(node, &entry.Cloud), tenantyaml.Decode(node, &extra))
	entry.trustID = extra.Auth.TrustID
	return entry, err
}

// lowerKeys is for mappings of fields, whose names stock matches in any case.
func lowerKeys(node *yaml.Node) {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		node.Content[i].Value = strings.ToLower(node.Content[i].Value)
	}
}
