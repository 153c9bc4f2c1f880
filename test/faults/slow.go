package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// DelayAnswer lets the cloud carry out the request at once, and holds the answer back for d.
func DelayAnswer(d time.Duration) Action {
	return delayAnswer(func([]byte) time.Duration { return d })
}

// DelayPerServer holds a list of servers back in proportion to its length.
func DelayPerServer(each time.Duration) Action {
	return delayAnswer(func(body []byte) time.Duration { return each * time.Duration(serversIn(body)) })
}

func delayAnswer(delay func(body []byte) time.Duration) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		var d time.Duration
		resp, err := EditBody(func(body []byte) []byte {
			d = delay(body)
			return body
		})(ctx, forward)
		if err != nil {
			return nil, err
		}
		return resp, sleep(ctx, d)
	}
}

// CountServers forwards the request, and tells how many server records its answer has.
func CountServers(tell func(records int)) Action {
	return EditBody(func(body []byte) []byte {
		tell(serversIn(body))
		return body
	})
}

func serversIn(body []byte) int {
	var answer struct {
		Server  *struct{}
		Servers []struct{}
	}
	if json.Unmarshal(body, &answer) == nil && answer.Server != nil {
		return 1
	}
	return len(answer.Servers)
}
