// Package owner ties cloud resources to the object that made them: it has the tokens, and the rule for what an object may touch.
package owner

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
)

// NewToken returns a token that names the object in a hash, so that a copy under another name cannot use it.
func NewToken(name string) string { return bind(strings.ToLower(rand.Text()), name) }

func bind(random, name string) string {
	return fmt.Sprintf("%s.%.4x", random, sha256.Sum256([]byte(random+name)))
}

// Bound reports whether the token was made for an object of this name.
func Bound(token, name string) bool {
	random, _, _ := strings.Cut(token, ".")
	return token == bind(random, name)
}

// Fits is Bound, but also true of the plain UUIDs of format 1, which name no object.
func Fits(token, name string) bool { return !strings.Contains(token, ".") || Bound(token, name) }

// Copied reports whether the object's annotations were written for another.
func Copied(object client.Object) bool {
	return !Fits(object.GetAnnotations()[api.OwnerTokenAnnotation], object.GetName())
}

// Token returns the object's token, or "" if it has none of its own.
func Token(object client.Object) string {
	if Copied(object) {
		return ""
	}
	return object.GetAnnotations()[api.OwnerTokenAnnotation]
}
