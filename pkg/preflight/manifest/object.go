package manifest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	strictjson "sigs.k8s.io/json"
)

// Position is a line of a file.
type Position struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	if p.File == "" {
		return "the management cluster"
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Object is one Kubernetes object, not yet decoded.
type Object struct {
	Position
	APIVersion, Kind, Namespace, Name string

	text, encoded []byte
}

// Decode fills in the fields that the target has. Its error names the line and never a value, which may be secret.
func (o *Object) Decode(target any) error {
	err := strictjson.UnmarshalCaseSensitivePreserveInts(o.encoded, target)
	var (
		mistyped *json.UnmarshalTypeError
		corrupt  base64.CorruptInputError
	)
	switch {
	case err == nil:
		return nil
	case errors.As(err, &mistyped):
		found, _, _ := strings.Cut(mistyped.Value, " ")
		return fmt.Errorf("%s: %s must be %s, not %s", o.AtPath(mistyped.Field), mistyped.Field, describeType(mistyped.Type), jsonTypes[found])
	case errors.As(err, &corrupt):
		return fmt.Errorf("%s: a value under data is not base64; plain text belongs under stringData", o.At("data"))
	default:
		return fmt.Errorf("%s: %w", o.Position, err)
	}
}

var jsonTypes = map[string]string{"string": "text", "number": "this number", "bool": "true or false", "array": "a list", "object": "a mapping"}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Uint16:
		return "a whole number up to 65535"
	default:
		return "a whole number"
	}
}

// With returns a copy that stands at the same place, and has other content.
func (o *Object) With(content map[string]any) *Object {
	changed := *o
	changed.encoded, _ = json.Marshal(content) // It was decoded from JSON.
	return &changed
}

// At returns the position of the outermost field that has one of the names, or else that of the object.
func (o *Object) At(names ...string) Position {
	for _, name := range names {
		if field, found := o.source().field(name); found {
			return field.Position
		}
	}
	return o.Position
}

// AtPath follows a path such as spec.ports[0].network, as far as it leads.
func (o *Object) AtPath(path string) Position { return o.source().follow(path).Position }

func (o *Object) source() excerpt { return excerpt{o.text, o.Position} }
