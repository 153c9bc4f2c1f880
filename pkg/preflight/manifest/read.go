// Package manifest reads Kubernetes manifests as kubectl does, and finds where each field stands.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const (
	// MaxBytes bounds all the files of a Set together.
	MaxBytes = 32 << 20
	// aliasAllowance is what aliases may add, beyond doubling the files.
	aliasAllowance = 8 << 20
	// mostErrors ends the reading of a file that holds no manifests at all.
	mostErrors = 20
)

var (
	parserError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// hiddenSeparator is a --- with a lone CR before or after it, which kubectl does not take for the end of a line.
	hiddenSeparator = regexp.MustCompile(`\r---|(?m)^---.*\r[^\r\n]`)
	newline         = []byte("\n")
)

// Read adds the objects in a stream of YAML or JSON documents. Its error has a line for each document that it cannot read.
func (s *Set) Read(file string, in io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(in, int64(MaxBytes-s.bytes)+1))
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", file, err)
	}
	if s.bytes += len(content); s.bytes > MaxBytes {
		return fmt.Errorf("%s: the manifests are larger than %d MiB", file, MaxBytes>>20)
	}

	lines := bufio.NewReader(transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	documents := kubeyaml.NewYAMLReader(lines)
	var errs []error
	for at := (Position{file, 1}); len(errs) < mostErrors && !s.overflows(); {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return errors.Join(append(errs, invalid(at, err))...)
		}
		if err := s.readDocument(excerpt{text, at}); err != nil {
			errs = append(errs, err)
		}
		at.Line += bytes.Count(text, newline) + 1 // The reader has dropped the separator.
	}
	return errors.Join(errs...)
}

func (s *Set) overflows() bool { return s.expanded > 2*s.bytes+aliasAllowance }

// readDocument takes JSON values for as long as there are any, and the rest as YAML.
func (s *Set) readDocument(document excerpt) error {
	for values := json.NewDecoder(bytes.NewReader(document.text)); kubeyaml.IsJSONBuffer(document.text); {
		var encoded json.RawMessage
		before := values.InputOffset()
		if values.Decode(&encoded) != nil {
			break
		}
		length := int(values.InputOffset() - before)
		if err := s.add(document.cut(0, length).trimmed(), encoded); err != nil {
			return err
		}
		document = document.cut(length, len(document.text))
	}

	if hiddenSeparator.Match(document.text) {
		return loneCRs(document.Position)
	}
	value, err := s.parse(document)
	if err != nil {
		return err
	}
	if value == nil {
		return nil
	}
	document = document.trimmed()
	var encoded bytes.Buffer
	if err := s.encode(&encoded, value); err != nil {
		return fmt.Errorf("%s: %w", document.Position, err)
	}
	return s.add(document, encoded.Bytes())
}

// parse leaves out Kubernetes' conversion to JSON, which would expand the aliases before they could be counted.
func (s *Set) parse(document excerpt) (value any, err error) {
	expanded := s.expanded
	if list, err := s.parseList(document.text); err == nil {
		return list, nil
	} else if !errors.Is(err, errEntangled) {
		return nil, fmt.Errorf("%s: %w", document.trimmed().Position, err)
	}
	s.expanded = expanded
	if err := yamlv2.Unmarshal(document.text, &value); err != nil {
		return nil, invalid(document.Position, err)
	}
	return value, nil
}

func loneCRs(at Position) error {
	return fmt.Errorf("%s: lines end in a lone CR, so kubectl would not find all documents; save the file with LF or CRLF", at)
}

// invalid moves the parser's line from the document to the file. It does not repeat a value, which may be a password.
func invalid(document Position, err error) error {
	parts := parserError.FindStringSubmatch(err.Error())
	if line, err := strconv.Atoi(parts[1]); err == nil {
		document.Line += line - 1
	}
	problem := parts[2]
	switch {
	case strings.Contains(problem, "document separator") && strings.Contains(problem, "\r"):
		return loneCRs(document)
	case strings.HasPrefix(problem, "unknown anchor"):
		problem = "unknown anchor; a value that starts with * needs quotes"
	case strings.HasPrefix(problem, "invalid map key"):
		problem = "invalid map key, such as a {{ template }} that is not filled in"
	}
	return fmt.Errorf("%s: invalid YAML: %s", document, problem)
}

// encode writes a parsed value as JSON, and stops once aliases have made too much of it.
func (s *Set) encode(out *bytes.Buffer, value any) error {
	text, _ := value.(string)
	if s.expanded += 1 + len(text); s.overflows() {
		return fmt.Errorf("aliases make the manifests larger than twice their size plus %d MiB", aliasAllowance>>20)
	}
	var err error
	element := func(separator byte, element any) {
		if err == nil {
			out.WriteByte(separator)
			err = s.encode(out, element)
		}
	}
	switch value := value.(type) {
	case []any:
		separator := byte('[')
		for _, item := range value {
			element(separator, item)
			separator = ','
		}
		closeWith(out, separator, "[]")
	case map[any]any:
		separator := byte('{')
		for key, item := range value {
			element(separator, fmt.Sprint(key))
			element(':', item)
			separator = ','
		}
		closeWith(out, separator, "{}")
	default:
		var scalar []byte
		scalar, err = json.Marshal(value)
		out.Write(scalar)
	}
	return err
}

func closeWith(out *bytes.Buffer, separator byte, brackets string) {
	if separator == ',' {
		brackets = brackets[1:]
	}
	out.WriteString(brackets)
}
