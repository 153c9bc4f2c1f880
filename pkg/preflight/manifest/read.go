// Package manifest reads Kubernetes manifests as kubectl does, and remembers where each field stands.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// MaxBytes bounds all the files of a Set together.
const MaxBytes = 32 << 20

var (
	linePrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	variable   = regexp.MustCompile(`\$\{[A-Za-z_]\w*`)
)

// Set holds the objects of some files. As with kubectl apply, a later object replaces an earlier one of the same name.
type Set struct {
	// Namespace is given to objects that name none.
	Namespace string
	Objects   []*Object

	index map[identity]*Object
	bytes int
}

type identity struct{ kind, namespace, name string }

// Get returns nil if there is no such object. The namespace of a cluster-scoped object is empty.
func (s *Set) Get(kind, namespace, name string) *Object {
	return s.index[identity{kind, cmp.Or(namespace, s.Namespace), name}]
}

// Read adds the objects in a stream of YAML documents, or in one JSON document.
func (s *Set) Read(file string, in io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(in, int64(MaxBytes-s.bytes)+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}
	if s.bytes += len(content); s.bytes > MaxBytes {
		return fmt.Errorf("%s: the manifests are larger than %d MiB", file, MaxBytes>>20)
	}

	if content, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content); err != nil {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}

	decoder := yamlv3.NewDecoder(bytes.NewReader(content))
	for lastLine := 1; ; {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return invalid(Position{file, lastLine}, content, err)
		}
		root := document.Content[0]
		lastLine = root.Line
		if root.Tag == "!!null" {
			continue
		}
		encoded, err := toJSON(root)
		if err != nil {
			return fmt.Errorf("%s: this document cannot be read as JSON: it has a key that is not text, such as a {{ template }}, or aliases without end", Position{file, root.Line})
		}
		if err := s.add(file, root, encoded); err != nil {
			return err
		}
	}
}

// invalid finds the line at fault, from a line that is known to start a good document or the file. The
// parser's own line is often that of the enclosing block, so this looks for the shortest text that fails alike.
func invalid(from Position, content []byte, err error) error {
	problem := linePrefix.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(problem, "unknown anchor") {
		// The parser quotes the value, which is a password more often than not.
		problem = "a value starts with * and is no alias; it needs quotes"
	}
	lines := bytes.SplitAfter(content, []byte("\n"))
	from.Line = min(from.Line, len(lines))
	lines = lines[from.Line-1:]
	failure := func(count int) string {
		decoder := yamlv3.NewDecoder(bytes.NewReader(bytes.Join(lines[:count], nil)))
		for {
			if err := decoder.Decode(&yamlv3.Node{}); err != nil {
				return err.Error()
			}
		}
	}
	whole := failure(len(lines))
	from.Line += sort.Search(len(lines), func(i int) bool { return failure(i+1) == whole })
	return fmt.Errorf("%s: invalid YAML: %s", from, problem)
}

// toJSON goes through kubectl's converter, for which yes and no are booleans.
func toJSON(node *yamlv3.Node) ([]byte, error) {
	text, err := yamlv3.Marshal(node)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(text)
}

// add takes one object, or each item of a List or a bare sequence.
func (s *Set) add(file string, node *yamlv3.Node, encoded []byte) error {
	object := &Object{Position: Position{file, node.Line}, node: node, encoded: encoded}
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
	items, isList := node, json.Unmarshal(encoded, &header.Items) == nil
	if !isList && !bytes.HasPrefix(encoded, []byte("{")) {
		return fmt.Errorf("%s: this is not a Kubernetes object", object.Position)
	}
	if !isList {
		if err := object.Decode(&header); err != nil {
			return err
		}
		items, isList = child(node, "items"), strings.HasSuffix(header.Kind, "List") && header.Metadata.Name == ""
	}
	if isList {
		for i, item := range header.Items {
			if err := s.add(file, cmp.Or(child(items, strconv.Itoa(i)), node), item); err != nil {
				return err
			}
		}
		return nil
	}

	object.APIVersion, object.Kind = header.APIVersion, header.Kind
	object.Namespace, object.Name = cmp.Or(header.Metadata.Namespace, s.Namespace), cmp.Or(header.Metadata.Name, header.Metadata.GenerateName)
	if object.Kind == "" || object.APIVersion == "" {
		return fmt.Errorf("%s: this is not a Kubernetes object: it lacks kind or apiVersion", object.Position)
	}
	if name := variable.FindString(object.Name); name != "" {
		return fmt.Errorf("%s: %s} is not filled in; check the output of `clusterctl generate cluster`, not its template", object.At("name"), name)
	}
	s.put(object)
	return nil
}

func (s *Set) put(object *Object) {
	key := identity{object.Kind, object.Namespace, object.Name}
	if earlier := s.index[key]; earlier != nil {
		*earlier = *object
		return
	}
	if s.index == nil {
		s.index = map[identity]*Object{}
	}
	s.index[key], s.Objects = object, append(s.Objects, object)
}
