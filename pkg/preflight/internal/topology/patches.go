package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"
)

var functions = sprig.HermeticTxtFuncMap()

// target is one use of a template.
type target struct {
	ref                          clusterv1.ClusterClassTemplateReference
	infrastructure, controlPlane bool
	workerClass                  string
	variables                    variables
	// group is its path in the topology, and paths has those of its variables in the Cluster.
	group string
	paths map[string]string
}

func (t target) selectedBy(selector clusterv1.PatchSelector) bool {
	match := selector.MatchResources
	switch {
	case selector.Kind != t.ref.Kind || selector.APIVersion != t.ref.APIVersion:
		return false
	case t.infrastructure:
		return ptr.Deref(match.InfrastructureCluster, false)
	case t.controlPlane:
		return ptr.Deref(match.ControlPlane, false)
	default:
		return match.MachineDeploymentClass != nil && slices.ContainsFunc(match.MachineDeploymentClass.Names, func(pattern string) bool {
			suffix, anyStart := strings.CutPrefix(pattern, "*")
			prefix, anyEnd := strings.CutSuffix(pattern, "*")
			return pattern == t.workerClass || anyStart && strings.HasSuffix(t.workerClass, suffix) || anyEnd && strings.HasPrefix(t.workerClass, prefix)
		})
	}
}

func (t target) patch(object *Template, patches []clusterv1.ClusterClassPatch) error {
	encoded, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	for _, patch := range patches {
		for _, definition := range patch.Definitions {
			if !t.selectedBy(definition.Selector) {
				continue
			}
			if encoded, err = t.apply(object, encoded, patch.EnabledIf, definition.JSONPatches); err != nil {
				return fmt.Errorf("its patch %q fails on %s %s: %w", patch.Name, t.ref.Kind, t.ref.Name, err)
			}
		}
	}
	return object.UnmarshalJSON(encoded)
}

func (t target) apply(object *Template, document []byte, enabledIf string, steps []clusterv1.JSONPatch) ([]byte, error) {
	if enabledIf != "" {
		if verdict, err := t.render(enabledIf); err != nil || string(verdict) != "true" {
			return document, err
		}
	}
	for _, step := range steps {
		value, err := t.valueOf(step)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal([]map[string]any{{"op": step.Op, "path": step.Path, "value": value}})
		if err != nil {
			return nil, err
		}
		operation, err := jsonpatch.DecodePatch(encoded)
		if err != nil {
			return nil, fmt.Errorf("%q is no operation of a JSON patch", step.Op)
		}
		if document, err = operation.Apply(document); err != nil {
			return nil, fmt.Errorf("it cannot %s %s", step.Op, step.Path)
		}
		object.writes = append(object.writes, t.writeOf(step))
	}
	return document, nil
}

func (t target) valueOf(step clusterv1.JSONPatch) (any, error) {
	switch from := ptr.Deref(step.ValueFrom, clusterv1.JSONPatchValue{}); {
	case from.Variable != "":
		return t.variables.lookUp(from.Variable)
	case from.Template != "":
		return t.render(from.Template)
	default:
		return step.Value, nil
	}
}

// render returns JSON. Its errors quote no value, since variables often hold credentials.
func (t target) render(text string) (json.RawMessage, error) {
	parsed, err := template.New("").Funcs(functions).Parse(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	// Some functions change their argument.
	if err := parsed.Execute(&out, runtime.DeepCopyJSON(t.variables)); err != nil {
		where, _, _ := strings.Cut(err.Error(), ">: ")
		return nil, fmt.Errorf("%s>", where)
	}
	encoded, err := yaml.YAMLToJSON(out.Bytes())
	if err != nil {
		return nil, errors.New("a template's output is not YAML")
	}
	return encoded, nil
}
