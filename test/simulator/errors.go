package simulator

import (
	"cmp"
	"fmt"
	"net/http"
)

var faultKeys = map[int]string{
	http.StatusBadRequest: "badRequest", http.StatusForbidden: "forbidden", http.StatusNotFound: "itemNotFound",
	http.StatusConflict: "conflictingRequest", http.StatusRequestEntityTooLarge: "overLimit",
}

// novaError has the shape that Nova and Cinder share.
func novaError(status int, format string, args ...any) *reply {
	fault := struct {
		Code       int    `json:"code"`
		Message    string `json:"message"`
		RetryAfter string `json:"retryAfter,omitempty"`
	}{Code: status, Message: fmt.Sprintf(format, args...)}
	if status == http.StatusRequestEntityTooLarge {
		fault.RetryAfter = "0"
	}
	return wrapped(status, cmp.Or(faultKeys[status], "computeFault"), fault)
}

func badRequest(format string, args ...any) *reply {
	return novaError(http.StatusBadRequest, format, args...)
}

func itemNotFound(format string, args ...any) *reply {
	return novaError(http.StatusNotFound, format, args...)
}

func policyForbids(rule string) *reply {
	return novaError(http.StatusForbidden, "Policy doesn't allow %s to be performed.", rule)
}

func neutronError(status int, kind, format string, args ...any) *reply {
	return wrapped(status, "NeutronError", struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		Detail  string `json:"detail"`
	}{Type: kind, Message: fmt.Sprintf(format, args...)})
}

func neutronForbids(rule string) *reply {
	return neutronError(http.StatusForbidden, "PolicyNotAuthorized", "%s is disallowed by policy", rule)
}

func octaviaError(status int, format string, args ...any) *reply {
	code := "Client"
	if status >= http.StatusInternalServerError {
		code = "Server"
	}
	return answer(status, struct {
		Code    string   `json:"faultcode"`
		Message string   `json:"faultstring"`
		Debug   nullable `json:"debuginfo"`
	}{Code: code, Message: fmt.Sprintf(format, args...)})
}

func keystoneError(status int, format string, args ...any) *reply {
	return wrapped(status, "error", struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Title   string `json:"title"`
	}{status, fmt.Sprintf(format, args...), http.StatusText(status)})
}

func unauthorized() *reply {
	return keystoneError(http.StatusUnauthorized, "The request you have made requires authentication.")
}

// plainError has the shape of Glance's errors and of those from middleware.
func plainError(status int, format string, args ...any) *reply {
	return answer(status, struct {
		Message string `json:"message"`
		Code    string `json:"code"`
		Title   string `json:"title"`
	}{fmt.Sprintf(format, args...) + "<br /><br />\n\n\n", fmt.Sprintf("%d %s", status, http.StatusText(status)), http.StatusText(status)})
}

// invalid is a 400 in the shape of the service that was called.
func (c *call) invalid(format string, args ...any) *reply {
	switch c.service {
	case keystone:
		return keystoneError(http.StatusBadRequest, format, args...)
	case glance:
		return plainError(http.StatusBadRequest, format, args...)
	case neutron:
		return neutronError(http.StatusBadRequest, "HTTPBadRequest", format, args...)
	case octavia:
		return octaviaError(http.StatusBadRequest, format, args...)
	}
	return badRequest(format, args...)
}

func (c *call) noSuchRoute() *reply {
	const message = "The resource could not be found."
	if c.service == neutron {
		return neutronError(http.StatusNotFound, "HTTPNotFound", message)
	}
	return plainError(http.StatusNotFound, message)
}
