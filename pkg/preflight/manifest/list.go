package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"

	yamlv2 "go.yaml.in/yaml/v2"
)

var (
	// listStart captures the indentation of a List's dashes.
	listStart = regexp.MustCompile(`(?m)^items:[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*( *)-\s`)
	nextKey   = regexp.MustCompile(`(?m)^(?:[^\s#-]|-\S)`)

	errEntangled = errors.New("the List's items cannot be parsed apart")
)

// parseList parses a List one item at a time, since the parser's tree takes forty times the room of its text.
// A piece that parses by itself shares no quote, bracket or anchor with another. If one does not, the error is errEntangled.
func (s *Set) parseList(text []byte) (map[any]any, error) {
	start := listStart.FindSubmatchIndex(text)
	list := map[any]any{}
	if start == nil || yamlv2.Unmarshal(text[:start[0]], list) != nil {
		return nil, errEntangled
	}
	dash, body, rest := "\n"+string(text[start[2]:start[3]])+"- ", text[start[2]:], []byte(nil)
	if end := nextKey.FindIndex(body); end != nil {
		body, rest = body[:end[0]], body[end[0]:]
	}
	var items []any
	for len(body) > 0 {
		length := bytes.Index(body, []byte(dash)) + 1
		if length == 0 {
			length = len(body)
		}
		var piece struct{ Items []any }
		if yamlv2.UnmarshalStrict(append([]byte("items:\n"), body[:length]...), &piece) != nil {
			return nil, errEntangled
		}
		for _, item := range piece.Items {
			var encoded bytes.Buffer
			if err := s.encode(&encoded, item); err != nil {
				return nil, err
			}
			items = append(items, json.RawMessage(bytes.Clone(encoded.Bytes())))
		}
		body = body[length:]
	}
	if list["items"] = items; yamlv2.Unmarshal(rest, list) != nil {
		return nil, errEntangled
	}
	return list, nil
}
