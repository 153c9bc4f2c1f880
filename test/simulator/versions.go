package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const maxCinderMicroversion = "3.70"

type apiVersion struct {
	ID         string `json:"id"`
	Status     string `json:"status"`
	Version    string `json:"version,omitempty"`
	MinVersion string `json:"min_version,omitempty"`
	Links      []link `json:"links"`
}

func (c *call) maxNovaMicroversion() string { return cmp.Or(c.settings().MaxMicroversion, "2.93") }

// versionDocument answers the requests that need no token, and no others.
func (c *call) versionDocument() *reply {
	if c.req.Method != http.MethodGet {
		return nil
	}
	switch c.service + c.path {
	case keystone + "/":
		versions := []apiVersion{{ID: "v3.14", Status: "stable", Links: c.selfLinks("/v3/")}}
		return wrapped(http.StatusMultipleChoices, "versions", map[string][]apiVersion{"values": versions})
	case keystone + "/v3":
		return wrapped(http.StatusOK, "version", apiVersion{ID: "v3.14", Status: "stable", Links: c.selfLinks("/v3/")})
	case nova + "/":
		return wrapped(http.StatusOK, "versions", []apiVersion{{ID: "v2.0", Status: "SUPPORTED", Links: c.selfLinks("/v2/")}, c.novaVersion()})
	case nova + "/v2.1":
		return wrapped(http.StatusOK, "version", c.novaVersion())
	case cinder + "/":
		return wrapped(http.StatusMultipleChoices, "versions", c.cinderVersions())
	case cinder + "/v3":
		return wrapped(http.StatusOK, "versions", c.cinderVersions())
	case neutron + "/":
		return wrapped(http.StatusOK, "versions", []apiVersion{{ID: "v2.0", Status: "CURRENT", Links: c.selfLinks("/v2.0/")}})
	case glance + "/":
		return wrapped(http.StatusMultipleChoices, "versions", c.minorVersions("/v2/", 15, 9, 0))
	case octavia + "/":
		return wrapped(http.StatusOK, "versions", c.minorVersions("/v2", 0, 12, 26))
	}
	return nil
}

func (c *call) novaVersion() apiVersion {
	return apiVersion{ID: "v2.1", Status: "CURRENT", Version: c.maxNovaMicroversion(), MinVersion: "2.1", Links: c.selfLinks("/v2.1/")}
}

func (c *call) cinderVersions() []apiVersion {
	return []apiVersion{{ID: "v3.0", Status: "CURRENT", Version: maxCinderMicroversion, MinVersion: "3.0", Links: c.selfLinks("/v3/")}}
}

func (c *call) minorVersions(path string, minors ...int) []apiVersion {
	newest := max(minors[0], minors[len(minors)-1])
	return convert(minors, func(minor int) apiVersion {
		version := apiVersion{ID: fmt.Sprintf("v2.%d", minor), Status: "SUPPORTED", Links: c.selfLinks(path)}
		if minor == newest {
			version.Status = "CURRENT"
		}
		return version
	})
}

func (c *call) negotiateMicroversion() *reply {
	lowest, highest := "2.1", c.maxNovaMicroversion()
	switch c.service {
	case nova:
	case cinder:
		lowest, highest = "3.0", maxCinderMicroversion
	default:
		return nil
	}
	asked, found := strings.CutPrefix(c.req.Header.Get("OpenStack-API-Version"), c.service+" ")
	if !found {
		asked = cmp.Or(c.req.Header.Get("X-OpenStack-Nova-API-Version"), lowest)
	}
	if asked == "latest" {
		asked = highest
	}
	major, minor, ok := parseMicroversion(asked)
	if !ok {
		return badRequest("API Version String %s is of invalid format. Must be of format MajorNum.MinorNum.", asked)
	}
	wantMajor, minMinor, _ := parseMicroversion(lowest)
	_, maxMinor, _ := parseMicroversion(highest)
	if major != wantMajor || minor < minMinor || minor > maxMinor {
		return novaError(http.StatusNotAcceptable, "Version %s is not supported by the API. Minimum is %s and maximum is %s.", asked, lowest, highest)
	}
	c.microversion = minor
	c.header.Set("OpenStack-API-Version", c.service+" "+asked)
	return nil
}

func parseMicroversion(version string) (major, minor int, ok bool) {
	before, after, _ := strings.Cut(version, ".")
	major, majorErr := strconv.Atoi(before)
	minor, minorErr := strconv.Atoi(after)
	return major, minor, majorErr == nil && minorErr == nil
}
