package creates

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/capo-candor/candor/api"
)

// NewToken returns an owner token. It holds a hash of the object's name, so that a copy under another name cannot use it.
func NewToken(name string) string { return bind(strings.ToLower(rand.Text()), name) }

func bind(random, name string) string {
	return fmt.Sprintf("%s.%.4x", random, sha256.Sum256([]byte(random+name)))
}

// TokenIsFor reports whether the token was made for an object of this name.
func TokenIsFor(token, name string) bool {
	random, _, _ := strings.Cut(token, ".")
	return token == bind(random, name)
}

// TokenMayBeFor is also true of the plain UUIDs of format 1, which name no object.
func TokenMayBeFor(token, name string) bool {
	return !strings.Contains(token, ".") || TokenIsFor(token, name)
}

// IsCopy reports whether the object's annotations were written for another object.
func IsCopy(object metav1.Object) bool {
	return !TokenMayBeFor(object.GetAnnotations()[api.OwnerTokenAnnotation], object.GetName())
}

// TokenOf returns the object's token, or "" if it has none of its own.
func TokenOf(object metav1.Object) string {
	if IsCopy(object) {
		return ""
	}
	return object.GetAnnotations()[api.OwnerTokenAnnotation]
}
