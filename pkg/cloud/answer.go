package cloud

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"github.com/capo-candor/candor/internal/budget"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	maxHeaderBytes = 128 << 10
	// maxErrorBytes holds a refusal of Nova's that repeats the user data twice.
	maxErrorBytes = 256 << 10
	// maxKeptBytes is for what outlives its request, and so the budget. It is about what a Kubernetes object may take.
	maxKeptBytes = 1 << 20
)

// readAnswer puts the body into memory, and also returns it.
func readAnswer(ctx context.Context, claim *budget.Claim, kind class, resp *http.Response) (body []byte, err error) {
	stream := resp.Body
	defer func() { _ = stream.Close() }()
	switch {
	case resp.StatusCode > http.StatusMultipleChoices:
		// The status is the answer, whatever becomes of its words.
		body, _ = io.ReadAll(io.LimitReader(stream, maxErrorBytes))
	case kind == classConsole:
		body, err = readConsoleEnd(stream)
	default:
		body, err = claim.Read(ctx, stream)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, err
}

// beyond is the failure for an answer that passes a limit. The cloud has done what it was asked.
func beyond(call cause.Call, limit budget.Limit) *cause.Failure {
	return &cause.Failure{Call: call, Status: http.StatusOK, Words: string(limit)}
}

// checkKept refuses a decoded answer that is too large to be kept for each object.
func checkKept(call cause.Call, decoded any) error {
	if !tooLargeToKeep(decoded) {
		return nil
	}
	return beyond(call, budget.Limit(fmt.Sprintf("what has to be kept of the answer takes more than %d MiB, which is the limit", maxKeptBytes>>20)))
}

func tooLargeToKeep(decoded any) bool { return sizeOf(reflect.ValueOf(decoded)) > maxKeptBytes }

// sizeOf is the memory that a decoded value refers to.
func sizeOf(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		size = v.Len()
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			size = int(v.Elem().Type().Size()) + sizeOf(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// This leaves out a time's zone, which is shared.
			if field := v.Field(i); field.CanInterface() || field.Kind() == reflect.Struct {
				size += sizeOf(field)
			}
		}
	case reflect.Slice:
		size = v.Len() * int(v.Type().Elem().Size())
		for i := range v.Len() {
			size += sizeOf(v.Index(i))
		}
	case reflect.Map:
		size = v.Len() * int(v.Type().Key().Size()+v.Type().Elem().Size())
		for key, value := range v.Seq2() {
			size += sizeOf(key) + sizeOf(value)
		}
	}
	return size
}
