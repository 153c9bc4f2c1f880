package manifest

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// Schema is the shape that a value must have. The zero value allows anything.
type Schema struct {
	// Fields is set for a mapping with known names, Values for one with any, and Items for a list.
	Fields        map[string]*Schema
	Values, Items *Schema
	// Type is what a value that is none of those must decode to.
	Type reflect.Type
	// Moved has, for names that other versions of the API use, their paths from here in this one.
	Moved map[string]Moved
}

// Moved is where a field now stands.
type Moved struct {
	Path string
	// Negated is set if its value is now the opposite.
	Negated bool
}

// SchemaOf describes a type that does not contain itself.
func SchemaOf(t reflect.Type) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return SchemaOf(t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), t == reflect.TypeFor[[]byte]():
		return &Schema{Type: t}
	case t.Kind() == reflect.Slice:
		return &Schema{Items: SchemaOf(t.Elem())}
	case t.Kind() == reflect.Map:
		return &Schema{Values: SchemaOf(t.Elem())}
	case t.Kind() != reflect.Struct:
		return &Schema{Type: t}
	}
	s := &Schema{Fields: map[string]*Schema{}, Moved: map[string]Moved{}}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if inner := SchemaOf(field.Type); name == "" {
			maps.Copy(s.Fields, inner.Fields)
		} else {
			s.Fields[name] = inner
		}
	}
	return s
}

// At follows a path such as spec.ports[].network, and returns nil if that leads nowhere.
func (s *Schema) At(path string) *Schema {
	for step := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		if s = s.Fields[name]; s != nil && isList {
			s = s.Items
		}
		if s == nil {
			return nil
		}
	}
	return s
}

// Put adds a field, and the mappings on the way to it.
func (s *Schema) Put(path string, field *Schema) {
	name, rest, goesOn := strings.Cut(path, ".")
	if !goesOn {
		s.Fields[name] = field
		return
	}
	if s.Fields[name] == nil {
		s.Fields[name] = &Schema{Fields: map[string]*Schema{}}
	}
	s.Fields[name].Put(rest, field)
}

// find returns the path of the nearest field with a name, whatever its case, if only one is as near. It looks two levels deep.
func (s *Schema) find(name string) string {
	var here, below []string
	for field, inner := range s.Fields {
		if strings.EqualFold(field, name) {
			here = append(here, field)
		}
		if inner.Items != nil {
			field, inner = field+"[]", inner.Items
		}
		if inner.Fields[name] != nil {
			below = append(below, field+"."+name)
		}
	}
	if len(here) == 0 {
		here = below
	}
	if len(here) != 1 {
		return ""
	}
	return here[0]
}
