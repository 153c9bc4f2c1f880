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
		return fmt.Errorf("%s: %s must be %s, not %s", o.atPath(mistyped.Field), mistyped.Field, describeType(mistyped.Type), jsonTypes[found])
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
	default:
		return "a whole number"
	}
}

// Field is a path such as spec.ports[0].network, and where it stands.
type Field struct {
	Position
	Path string
}

// UnknownFields lists the fields that the target's type does not have.
func (o *Object) UnknownFields(target any) []Field {
	// Decode reports what cannot be decoded at all.
	strictErrors, _ := strictjson.UnmarshalStrict(o.encoded, target, strictjson.DisallowUnknownFields)
	var fields []Field
	for _, err := range strictErrors {
		if unknown := strictjson.FieldError(nil); errors.As(err, &unknown) {
			fields = append(fields, Field{o.atPath(unknown.FieldPath()), unknown.FieldPath()})
		}
	}
	return fields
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

func (o *Object) atPath(path string) Position { return o.source().follow(path).Position }

func (o *Object) source() excerpt { return excerpt{o.text, o.Position} }
