package cloudtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/capo-candor/candor/test/faults"
)

// Repeated reads as head, then item again and again for about size bytes, then tail. It takes no memory.
func Repeated(head, item, tail string, size int) io.Reader {
	block := strings.Repeat(item, 1+32<<10/len(item))
	return io.MultiReader(strings.NewReader(head), io.LimitReader(&loop{block: block}, int64(size-size%len(item))), strings.NewReader(tail))
}

type loop struct {
	block string
	at    int
}

func (l *loop) Read(p []byte) (int, error) {
	n := copy(p, l.block[l.at:])
	l.at = (l.at + n) % len(l.block)
	return n, nil
}

// Large answers with what Repeated gives, and does not tell its length.
func Large(head, item, tail string, size int) faults.Action {
	return func(context.Context, faults.Forward) (*http.Response, error) {
		return Streamed(Repeated(head, item, tail, size)), nil
	}
}

// Streamed is a successful answer in JSON.
func Streamed(body io.Reader) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}
}

// EndlessPages answers each request with a page of so many items under key, and with a link to yet another.
func EndlessPages(key, item string, items int) faults.Action {
	var pages atomic.Int64
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		tail := fmt.Sprintf(`%s], "%s_links": [{"rel": "next", "href": "http://127.0.0.1/compute~RegionOne/v2.1/%[2]s/detail?marker=%d"}]}`, item, key, pages.Add(1))
		return Large(`{"`+key+`": [`, item+",", tail, (items-1)*(len(item)+1))(ctx, forward)
	}
}
