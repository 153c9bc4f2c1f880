package reasons

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// These tests give the product a cloud's answers or a spec, so a reason in one of their tables is an expected result.
// Elsewhere it is mostly an input, such as a condition for the plugin to explain.
var asserting = []string{"test/scenarios/*.go", "test/soak/*_test.go", "controllers/*/*_test.go", "pkg/cause/classify_test.go", "pkg/cloud/*_test.go", "pkg/resolve/*_test.go", "pkg/verdict/guest_test.go"}

// givesInputs picks the controllers' tests of single functions, which are given conditions.
func givesInputs(path string, file *ast.File) bool {
	return strings.Contains(path, "controllers") && !strings.HasSuffix(file.Name.Name, "_test")
}

// expectations are the functions that fail a test unless the product gives the reason that they are called with.
var expectations = []string{"Says", "IsSaying", "Has", "ServerHas", "HasEvent", "Equal", "Differs", "cannotCreate", "wantReason", "HasReason", "SaysThat", "clusterSays", "cannotAsk", "guestSays", "inSyncSays", "lastingSays", "ExpectEvent"}

func TestEveryReasonIsAsserted(t *testing.T) {
	var asserted []string
	for _, pattern := range asserting {
		paths, err := filepath.Glob(filepath.Join("../..", pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s matches no file (%v)", pattern, err)
		}
		for _, path := range paths {
			if file := parse(t, path, nil); !givesInputs(path, file) {
				asserted = append(asserted, assertedIn(file)...)
			}
		}
	}
	reasons := parse(t, "../../api/reasons.go", nil)
	for node := range ast.Preorder(reasons) {
		if spec, isValue := node.(*ast.ValueSpec); isValue && !slices.Contains(asserted, spec.Names[0].Name) {
			t.Errorf("nothing in %s expects api.%s", strings.Join(asserting, ", "), spec.Names[0].Name)
		}
	}
}

func TestAMentionIsNoAssertion(t *testing.T) {
	const source = `package p
		func f() {
			m.Says(api.Said).Has(condition, status, api.Had)
			cases := []row{{"name", api.InRow}}
			_ = map[string]row{api.AsKey: {}}
			if got.Reason != api.Compared {}

			// m.Says(api.InComment)
			m.Says(cause.New(api.Input).Reason)
			harness.Equal(s, "Warnings", timesTold(s, m, api.Counted), 0)
			unused := api.Assigned
		}`
	if diff := cmp.Diff([]string{"Said", "Had", "InRow", "AsKey", "Compared"}, assertedIn(parse(t, "", source))); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func parse(t *testing.T, path string, source any) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// assertedIn returns the constants of package api that a file passes to an expectation, lists in a table or compares.
func assertedIn(file *ast.File) (names []string) {
	ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
		if selector, isSelector := node.(*ast.SelectorExpr); isSelector && lastName(selector.X) == "api" && asserts(parents[len(parents)-1]) {
			names = append(names, selector.Sel.Name)
		}
		return true
	})
	return names
}

func asserts(parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.CallExpr:
		return slices.Contains(expectations, lastName(parent.Fun))
	case *ast.BinaryExpr:
		return parent.Op == token.NEQ
	case *ast.CompositeLit, *ast.KeyValueExpr:
		return true
	}
	return false
}

func lastName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	}
	return ""
}
