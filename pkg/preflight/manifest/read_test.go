package manifest_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

const (
	first  = "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n"
	second = "apiVersion: v1\nkind: B\nmetadata: {name: b, namespace: other}\n"
	flow   = `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}}`
)

func read(text string) string {
	set := &manifest.Set{Namespace: "ns"}
	if err := set.Read("f", strings.NewReader(text)); err != nil {
		return err.Error()
	}
	var objects []string
	for _, object := range set.Objects {
		objects = append(objects, fmt.Sprintf("%s %s/%s %s", object.Kind, object.Namespace, object.Name, object.Position))
	}
	return strings.Join(objects, ", ")
}

func TestRead(t *testing.T) {
	const both = "A ns/a f:1, B other/b f:6"
	stream := first + "---\n" + second
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(stream)
	if err != nil {
		t.Fatal(err)
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for name, test := range map[string]struct{ text, want string }{
		"documents":               {stream, both},
		"CRLF and a BOM":          {"\ufeff" + strings.ReplaceAll(stream, "\n", "\r\n"), both},
		"UTF-16":                  {utf16, both},
		"Helm's empty documents":  {"---\n# Source: a\n---\n" + first + "---\n\n---\n", "A ns/a f:4"},
		"a List":                  {"apiVersion: v1\nkind: List\nitems:\n- &a " + flow + "\n- {<<: *a, kind: B}\n", "A ns/a f:4, B ns/a f:5"},
		"a JSON array with tabs":  {"[\n\t" + flow + "\n]", "A ns/a f:2"},
		"the later one wins":      {first + "---\n" + first, "A ns/a f:6"},
		"JSON, one after another": {flow + "\n\n" + strings.Replace(flow, `"A"`, `"B"`, 1) + " # done\n", "A ns/a f:1, B ns/a f:3"},
		"a block scalar that begins with an empty line": {first + "files:\n- content: |\n\n    text\n  path: /a\n", "A ns/a f:1"},
		"keys that are not text":                        {first + "data: {1: a, yes: b, 2.5: [], empty: {}}\n", "A ns/a f:1"},
		"nothing":                                       {"# only this\n", ""},

		"a tab":                  {first + "---\nkind: B\n\tspec: x\n", "f:7: invalid YAML: found a tab character that violates indentation"},
		"an unknown alias":       {first + "---\npassword: *hunter2\n", "f:6: invalid YAML: unknown anchor; a value that starts with * needs quotes"},
		"a slip deep in a block": {first + "---\n" + first + "  labels:\n    a: b\n   c: d\n  more: x\n", "f:11: invalid YAML: did not find expected key"},
		"a slip in a List":       {"kind: List\nitems:\n- " + flow + "\n- a: b\n   c: d\n", "f:5: invalid YAML: mapping values are not allowed"},
		"an open quote":          {first + "spec: 'x\nmore: y\nand: z\n", "f:8: invalid YAML: found unexpected end of stream"},
		"prose":                  {first + "---\nError: no such chart\n", "f:6: this is not a Kubernetes object: it lacks kind or apiVersion"},
		"a word":                 {"hello", "f:1: this is not a Kubernetes object"},
		"a number as name":       {strings.Replace(first, "name: a", "name: 7", 1), "f:4: metadata.name must be text in quotes, not this number"},
		"clusterctl's template":  {strings.Replace(first, "name: a", "name: ${CLUSTER_NAME}-md", 1), "f:4: ${CLUSTER_NAME} is not filled in"},
		"Helm's template":        {first + "spec: {{ .Values.spec }}\n", "f:1: invalid YAML: invalid map key, such as a {{ template }}"},
		"aliases without end":    {bomb, "f:1: invalid YAML: document contains excessive aliasing"},
		"aliases in a List":      {"kind: List\nitems:\n- a: &a " + strings.Repeat("x", 200_000) + "\n  b: [" + strings.Repeat("*a, ", 900) + "]\n", "f:1: aliases make the manifests larger"},
		"aliases of a long text": {first + "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a, ", 900) + "]\n", "f:1: aliases make the manifests larger"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := read(test.text); !strings.HasPrefix(got, test.want) || test.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestSizeIsBoundedOverAllFiles(t *testing.T) {
	var set manifest.Set
	if err := set.Read("small", strings.NewReader(first)); err != nil {
		t.Fatal(err)
	}
	err := set.Read("large", strings.NewReader(strings.Repeat("#", manifest.MaxBytes-len(first)+1)))
	if err == nil || err.Error() != "large: the manifests are larger than 32 MiB" {
		t.Errorf("got %v", err)
	}
}

func TestFieldsAreFoundInEachStyle(t *testing.T) {
	for text, want := range map[string]string{
		first + "spec:\n  # ports: x\n  ports:\n  - name: a\n  - name: b\n    typo: c\n":                                                  "f:7 f:10",
		first + "spec:\n  ports:\n    - {name: a}\n    - {typo: c}\n":                                                                     "f:6 f:8",
		"{\n \"apiVersion\": \"v1\", \"kind\": \"A\",\n \"spec\": {\n  \"ports\": [\n   {},\n   {\n    \"typo\": \"c\"\n   }\n  ]\n }\n}": "f:4 f:7",
	} {
		var set manifest.Set
		if err := set.Read("f", strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		got := set.Objects[0].At("ports").String() + " " + set.Objects[0].AtPath("spec.ports[1].typo").String()
		if got != want {
			t.Errorf("got %q, want %q in:\n%s", got, want, text)
		}
	}
}

// FuzzListReadsAsKubernetesReadsIt compares the items, which are parsed apart, with those of the whole document.
func FuzzListReadsAsKubernetesReadsIt(f *testing.F) {
	const a, b = "- apiVersion: v1\n  kind: A\n  metadata: {name: a}\n", "- apiVersion: v1\n  kind: B\n  metadata: {name: b}\n"
	for _, items := range []string{
		a + b,
		"# first\n\n" + a + "# second\n" + b + "other:\n- x\n- y\n",
		strings.ReplaceAll("\n"+a+b, "\n", "\r\n  ") + "\r\n",
		a + "  data: |+\n    - text\n\n" + b,
		a + "  data: 'one\n- two\nthree: '\n" + b,
		a + "  data: &shared [x]\n" + b + "  data: *shared\n",
		a + "-\n  apiVersion: v1\n  kind: C\n" + b,
		a + "items:\n" + b,
		"- x\rmetadata: {name: not-a-list}\n",
	} {
		f.Add(items)
	}
	f.Fuzz(func(t *testing.T, items string) {
		text := "apiVersion: v1\nitems:\n" + items + "kind: List\n"
		encoded, err := yaml.YAMLToJSON([]byte(text))
		var got, want manifest.Set
		if err != nil || want.Read("f", bytes.NewReader(encoded)) != nil || strings.Contains(text, "\n---") || !utf8.ValidString(text) {
			t.Skip()
		}
		if err := got.Read("f", strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		contents := func(set manifest.Set) []any {
			values := make([]any, len(set.Objects))
			for i, object := range set.Objects {
				if err := object.Decode(&values[i]); err != nil {
					t.Fatal(err)
				}
			}
			return values
		}
		if diff := cmp.Diff(contents(want), contents(got)); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for form, pieces := range map[string][2]string{
		"documents": {"", "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\ndata:\n  a: b\n"},
		"List":      {"apiVersion: v1\nkind: List\nitems:\n", "- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: c%d\n  data:\n    a: b\n"},
	} {
		for _, mebibytes := range []int{3, 31} {
			text := bytes.NewBufferString(pieces[0])
			for i := 0; text.Len() < mebibytes<<20; i++ {
				fmt.Fprintf(text, pieces[1], i)
			}
			b.Run(fmt.Sprintf("%s/%dMiB", form, mebibytes), func(b *testing.B) {
				b.SetBytes(int64(text.Len()))
				for b.Loop() {
					if err := new(manifest.Set).Read("f", bytes.NewReader(text.Bytes())); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
