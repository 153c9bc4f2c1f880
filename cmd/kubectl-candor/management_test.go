package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/capo-candor/candor/test/cloudtest"
)

// management is an API server that only reads, and has each object at the one version in which it was written.
type management struct {
	t testing.TB
	// kinds and objects are by API version and resource, such as "v1/secrets". Any other is not served.
	kinds   map[string]string
	objects map[string][]*unstructured.Unstructured
	// flags lead the plugin to it.
	flags string
}

var resourcePath = regexp.MustCompile(`^/apis?/((?:[^/]+/)?v1[^/]*)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?$`)

// newManagement serves the kinds that every management cluster of CAPO v0.15 has.
func newManagement(t testing.TB) *management {
	m := &management{t: t, kinds: map[string]string{}, objects: map[string][]*unstructured.Unstructured{}}
	for apiVersion, kinds := range map[string][]string{
		"v1":                       {"Secret", "Event"},
		"cluster.x-k8s.io/v1beta2": {"Cluster", "MachineDeployment", "MachineSet", "Machine"},
		"infrastructure.cluster.x-k8s.io/v1beta2":  {"OpenStackCluster", "OpenStackMachine", "OpenStackMachineTemplate"},
		"infrastructure.cluster.x-k8s.io/v1alpha1": {"OpenStackFloatingIPPool"},
	} {
		for _, kind := range kinds {
			m.kinds[apiVersion+"/"+strings.ToLower(kind)+"s"] = kind
		}
	}
	m.flags = " -n team -s " + serve(t, m.answer).URL
	return m
}

// add takes YAML documents.
func (m *management) add(manifests string) {
	m.t.Helper()
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		if err := documents.Decode(object); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			m.t.Fatal(err)
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		key := object.GetAPIVersion() + "/" + resource.Resource
		m.kinds[key], m.objects[key] = object.GetKind(), append(m.objects[key], object)
	}
}

func (m *management) answer(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		m.t.Errorf("the plugin has sent %s %s", r.Method, r.URL)
	}
	path := resourcePath.FindStringSubmatch(r.URL.Path)
	if path == nil {
		return
	}
	apiVersion, namespace, key, name := path[1], path[2], path[1]+"/"+path[3], path[4]
	selector := cloudtest.Must(labels.Parse(r.FormValue("labelSelector")))(m.t)
	found := slices.DeleteFunc(slices.Clone(m.objects[key]), func(o *unstructured.Unstructured) bool {
		return namespace != "" && o.GetNamespace() != namespace || name != "" && o.GetName() != name ||
			!selector.Empty() && !selector.Matches(labels.Set(o.GetLabels()))
	})
	if m.kinds[key] == "" || name != "" && len(found) == 0 {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if name != "" {
		_ = json.NewEncoder(w).Encode(found[0])
		return
	}
	first, _ := strconv.Atoi(r.FormValue("continue"))
	page, next := found[first:], ""
	if limit, _ := strconv.Atoi(r.FormValue("limit")); 0 < limit && limit < len(page) {
		page, next = page[:limit], strconv.Itoa(first+limit)
	}
	_ = json.NewEncoder(w).Encode(fields{"apiVersion": apiVersion, "kind": m.kinds[key] + "List", "metadata": fields{"continue": next}, "items": page})
}
