package manifest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Fault is a field that its schema does not allow. It never holds the value, which may be secret.
type Fault struct {
	// Path is such as spec.ports[0].network.
	Path string
	// Wants is what the value must be, and Found what it is. Both are empty for a field that the schema lacks.
	Wants, Found string
	Mend         string
}

// Conform lists all faults of a value. It mends in place what has one evident mend, and removes the rest,
// so that the value decodes and the other checks can go on. With open set, fields that the schema lacks stay.
func Conform(value map[string]any, schema *Schema, open bool) []Fault {
	c := conformer{open: open}
	c.conform(value, schema, "")
	return c.faults
}

type conformer struct {
	open   bool
	faults []Fault
}

// conform returns the value to keep, which is nil for none.
func (c *conformer) conform(value any, schema *Schema, path string) any {
	fields, isMapping := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case value == nil:
	case schema.Type != nil:
		return c.conformScalar(value, schema.Type, path)
	case schema.Items != nil && isList:
		for i := range items {
			items[i] = c.conform(items[i], schema.Items, fmt.Sprintf("%s[%d]", path, i))
		}
		return slices.DeleteFunc(items, func(item any) bool { return item == nil })
	case schema.Items != nil:
		c.mistyped(path, "a list", value, "Put it in a list.")
		return c.conform([]any{value}, schema, path)
	case schema.Fields == nil && schema.Values == nil:
	case isMapping:
		c.conformFields(fields, schema, path)
	default:
		return c.mendMapping(value, schema, path)
	}
	return value
}

func (c *conformer) conformFields(fields map[string]any, schema *Schema, path string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if schema.Values == nil && schema.Fields[name] == nil && !c.open {
			c.relocate(fields, name, schema, join(path, name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if inner := cmp.Or(schema.Fields[name], schema.Values); inner != nil {
			if fields[name] = c.conform(fields[name], inner, join(path, name)); fields[name] == nil {
				delete(fields, name)
			}
		}
	}
}

func join(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// relocate moves a field that the schema lacks to where it belongs, or else removes it.
func (c *conformer) relocate(fields map[string]any, name string, schema *Schema, path string) {
	value, moved := fields[name], cmp.Or(schema.Moved[name], Moved{Path: schema.find(name)})
	delete(fields, name)
	fault := Fault{Path: path, Mend: "Write it as " + strings.ReplaceAll(moved.Path, "[]", "[0]") + "."}
	switch flag, isFlag := value.(bool); {
	case moved.Path == "":
		fault.Mend = "Remove it, or use one of " + strings.Join(slices.Sorted(maps.Keys(schema.Fields)), ", ") + "."
	case moved.Negated && isFlag:
		fault.Mend, value = fmt.Sprintf("Write it as %s: %t.", moved.Path, !flag), !flag
	}
	c.faults = append(c.faults, fault)

	target := strings.Split(moved.Path, ".")
	if _, taken, _ := unstructured.NestedFieldNoCopy(fields, target...); moved.Path != "" && !taken && !strings.Contains(moved.Path, "[]") {
		_ = unstructured.SetNestedField(fields, value, target...) // What is in the way is a fault of its own.
	}
}

// mendMapping takes text for a name, where the mapping is one that picks a resource by a filter.
func (c *conformer) mendMapping(value any, schema *Schema, path string) any {
	name, isText := value.(string)
	if !isText || schema.At("filter.name") == nil {
		c.mistyped(path, "a mapping", value, "")
		return nil
	}
	field := path[strings.LastIndex(path, ".")+1:]
	if uuid.Validate(name) == nil {
		c.mistyped(path, "a mapping", value, fmt.Sprintf("Write the ID as %s.id.", field))
		return map[string]any{"id": name}
	}
	c.mistyped(path, "a mapping", value, fmt.Sprintf("Write the name as %s.filter.name.", field))
	return map[string]any{"filter": map[string]any{"name": name}}
}

func (c *conformer) conformScalar(value any, wanted reflect.Type, path string) any {
	encoded, _ := json.Marshal(value) // It was decoded from JSON.
	err := json.Unmarshal(encoded, reflect.New(wanted).Interface())
	switch _, isNumber := value.(int64); {
	case err == nil:
		return value
	case errors.As(err, new(base64.CorruptInputError)):
		c.faults = append(c.faults, Fault{Path: path, Wants: "base64", Found: "plain text", Mend: "Put it under stringData."})
		return base64.StdEncoding.EncodeToString([]byte(fmt.Sprint(value)))
	case isNumber && wanted.Kind() == reflect.String:
		c.mistyped(path, describeType(wanted), value, "Put it in quotes.")
		return string(encoded)
	default:
		c.mistyped(path, describeType(wanted), value, "")
		return nil
	}
}

func (c *conformer) mistyped(path, wants string, value any, mend string) {
	found := "number"
	switch value.(type) {
	case string:
		found = "string"
	case bool:
		found = "bool"
	case []any:
		found = "array"
	case map[string]any:
		found = "object"
	}
	c.faults = append(c.faults, Fault{Path: path, Wants: wants, Found: jsonTypes[found], Mend: mend})
}
