package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*`)

// Set holds the objects of some files. As with kubectl apply, a later object replaces an earlier one of the same name.
type Set struct {
	// Namespace is given to objects that name none.
	Namespace string
	Objects   []*Object

	index map[identity]int
	// bytes counts the files, and expanded their values with every alias written out.
	bytes, expanded int
}

type identity struct{ kind, namespace, name string }

// Get returns nil if there is no such object. The namespace of a cluster-scoped object is empty.
func (s *Set) Get(kind, namespace, name string) *Object {
	if i, found := s.index[identity{kind, cmp.Or(namespace, s.Namespace), name}]; found {
		return s.Objects[i]
	}
	return nil
}

// Put adds an object of another Set.
func (s *Set) Put(object *Object) {
	key := identity{object.Kind, object.Namespace, object.Name}
	if i, found := s.index[key]; found {
		s.Objects[i] = object
		return
	}
	if s.index == nil {
		s.index = map[identity]int{}
	}
	s.index[key], s.Objects = len(s.Objects), append(s.Objects, object)
}

// Derive adds an object, given as JSON, that no file holds. It stands at a path of another, which may be nil.
func (s *Set) Derive(encoded []byte, from *Object, path string) error {
	if from == nil {
		return s.add(excerpt{}, encoded)
	}
	return s.add(from.source().follow(path), encoded)
}

// add takes one object, or each item of a List or a bare sequence.
func (s *Set) add(source excerpt, encoded []byte) error {
	object := &Object{Position: source.Position, text: source.text, encoded: encoded}
	var header struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
		Metadata   struct {
			Name         string `json:"name"`
			GenerateName string `json:"generateName"`
			Namespace    string `json:"namespace"`
		} `json:"metadata"`
	}
	if bytes.HasPrefix(encoded, []byte("[")) && json.Unmarshal(encoded, &header.Items) == nil {
		return s.addItems(source, header.Items)
	}
	if !bytes.HasPrefix(encoded, []byte("{")) {
		return fmt.Errorf("%s: this is not a Kubernetes object", object.Position)
	}
	if err := object.Decode(&header); err != nil {
		return err
	}
	if strings.HasSuffix(header.Kind, "List") && header.Metadata.Name == "" {
		return s.addItems(source.follow("items"), header.Items)
	}

	object.APIVersion, object.Kind = header.APIVersion, header.Kind
	object.Namespace, object.Name = cmp.Or(header.Metadata.Namespace, s.Namespace), cmp.Or(header.Metadata.Name, header.Metadata.GenerateName)
	if object.Kind == "" || object.APIVersion == "" {
		return fmt.Errorf("%s: this is not a Kubernetes object: it lacks kind or apiVersion", object.Position)
	}
	if name := variable.FindString(object.Name); name != "" {
		return fmt.Errorf("%s: %s} is not filled in; check the output of `clusterctl generate cluster`, not its template", object.At("name"), name)
	}
	s.Put(object)
	return nil
}

func (s *Set) addItems(list excerpt, items []json.RawMessage) error {
	sources := list.items()
	for i, item := range items {
		source := excerpt{Position: list.Position}
		if len(sources) == len(items) {
			source = sources[i]
		}
		if err := s.add(source, item); err != nil {
			return err
		}
	}
	return nil
}
