// Package tenantyaml reads YAML from a tenant's Secret. It measures a file before
// anything is decoded, and its errors quote nothing from the file.
package tenantyaml

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A real clouds.yaml or kubeconfig is 7 levels deep at most, and has 25 values for each entry.
const (
	maxFileBytes = 256 << 10
	maxDepth     = 32
	// The decoder compares each key of a mapping with every other.
	maxKeys = 2000
	// These two count what an alias stands for, each time that it is used.
	maxValues        = 100_000
	maxExpandedBytes = 1 << 20
)

// Parse returns a document that is safe to walk and to decode. prepare, unless nil, may change its keys first.
func Parse(content []byte, prepare func(document *yaml.Node)) (*yaml.Node, error) {
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d KiB", len(content), maxFileBytes>>10)
	}
	document := &yaml.Node{}
	if err := yaml.Unmarshal(content, document); err != nil {
		return nil, withoutValues(err)
	}
	if err := new(extent).add(document, 0); err != nil {
		return nil, err
	}
	if prepare != nil {
		prepare(document)
	}
	return document, eachNode(document, keepLastKeys)
}

// Rekey changes the keys of each mapping in a part of a parsed document.
func Rekey(node *yaml.Node, change func(mapping *yaml.Node)) error {
	return eachNode(node, func(n *yaml.Node) error {
		change(n)
		return keepLastKeys(n)
	})
}

// Decode fills target from a part of a parsed document.
func Decode(node *yaml.Node, target any) error { return withoutValues(node.Decode(target)) }

// extent is the size of a document with its aliases expanded.
type extent struct{ values, bytes int }

func (e *extent) add(node *yaml.Node, depth int) error {
	if node.Alias != nil {
		node = node.Alias
	}
	e.values, e.bytes = e.values+1, e.bytes+len(node.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d is nested more than %d levels deep", node.Line, maxDepth)
	case e.bytes > maxExpandedBytes:
		return fmt.Errorf("its aliases expand it to more than %d MiB", maxExpandedBytes>>20)
	case e.values > maxValues:
		return fmt.Errorf("it has, or its aliases expand it to, more than %d values", maxValues)
	}
	for _, child := range node.Content {
		if err := e.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// eachNode follows aliases, so the document's extent must have been checked.
func eachNode(node *yaml.Node, visit func(*yaml.Node) error) error {
	if node.Alias != nil {
		node = node.Alias
	}
	if err := visit(node); err != nil {
		return err
	}
	for _, child := range node.Content {
		if err := eachNode(child, visit); err != nil {
			return err
		}
	}
	return nil
}

// keepLastKeys reads a repeated key as stock does: the last one counts, and every merge applies.
func keepLastKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	var kept []*yaml.Node
	valueAt := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch at, repeated := valueAt[key.Value]; {
		case !repeated:
			kept = append(kept, key, value)
			valueAt[key.Value] = len(kept) - 1
		case key.Tag == "!!merge":
			kept[at] = &yaml.Node{Kind: yaml.SequenceNode, Content: slices.Concat(merged(value), merged(kept[at]))}
		default:
			kept[at] = value
		}
		if len(valueAt) > maxKeys || key.Tag == "!!merge" && len(merged(kept[valueAt[key.Value]])) > maxDepth {
			return fmt.Errorf("the mapping at line %d has more than %d keys or %d merges", node.Line, maxKeys, maxDepth)
		}
	}
	node.Content = kept
	return nil
}

// merged lists the mappings that a merge key's value names, the strongest first.
func merged(value *yaml.Node) []*yaml.Node {
	if value.Kind == yaml.SequenceNode {
		return value.Content
	}
	return []*yaml.Node{value}
}

var (
	yamlLine   = regexp.MustCompile(`line \d+`)
	yamlSyntax = regexp.MustCompile(`^yaml: ((line \d+: )?(exceeded max depth of \d+|([a-zA-Z -]|':'|','|'[\]}-]')+))$`)
)

// withoutValues words a YAML error without the text that the parser quotes from the file.
func withoutValues(err error) error {
	if err == nil {
		return nil
	}
	if match := yamlSyntax.FindStringSubmatch(err.Error()); match != nil {
		return errors.New(strings.Replace(match[1], "cannot start any token", "cannot start any token, such as a tab or a backtick", 1))
	}
	if line := yamlLine.FindString(err.Error()); line != "" {
		return errors.New(line + " has a value of the wrong type")
	}
	return errors.New("it is not valid YAML; a value that starts with *, & or ! needs quotes")
}
