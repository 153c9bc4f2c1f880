// Package cloud holds credentials, connections, and OpenStack calls of one
// request each. Its errors are safe to log, and pkg/cause explains them.
package cloud

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// maxCABytes is twice the bundle of all public CAs.
const maxCABytes = 512 << 10

// Credentials are one entry of a clouds.yaml, ready for use.
type Credentials struct {
	auth     gophercloud.AuthOptions
	caCert   []byte
	insecure bool
	// tls covers the two fields above.
	tls [sha256.Size]byte
	// unsupported names an auth_type that cannot work, if the entry has one.
	unsupported string
	// fingerprint covers the fields above: equal credentials share one token.
	fingerprint [sha256.Size]byte

	// entry is the same for all versions of one cloud in one Secret. It is empty for a file.
	entry        string
	region       string
	availability gophercloud.Availability
}

// FileKind, as the kind of a Secret, says that it only wraps a user's own clouds.yaml, and is named by that file's path.
const FileKind = "File"

// ParseCredentials reads the entry that ref names from a Secret. defaultCA applies if the Secret has no CA.
func ParseCredentials(secret *corev1.Secret, ref infrav1.OpenStackIdentityReference, defaultCA []byte) (*Credentials, *cause.Cause) {
	holder, cannotBeRead, within := "Secret", "has a clouds.yaml that cannot be read", " in its clouds.yaml"
	if secret.Kind == FileKind {
		holder, cannotBeRead, within = "File", "cannot be read", ""
	}
	invalid := func(format string, args ...any) *cause.Cause {
		return cause.New(api.CredentialsInvalidReason, "%s %q %s", holder, secret.Name, fmt.Sprintf(format, args...))
	}
	unreadable := func(err error) *cause.Cause { return invalid("%s: %v", cannotBeRead, err) }
	content, found := secret.Data[scope.CloudsSecretKey]
	if !found {
		return nil, invalid("has no key %q; its keys are %s", scope.CloudsSecretKey, quoted(slices.Sorted(maps.Keys(secret.Data))))
	}
	clouds, err := readClouds(content)
	if err != nil {
		return nil, unreadable(err)
	}
	node, found := clouds[ref.CloudName]
	if !found {
		return nil, invalid("has no cloud %q%s; its clouds are %s", ref.CloudName, within, quoted(slices.Sorted(maps.Keys(clouds))))
	}
	entry, err := decodeEntry(&node)
	if err != nil {
		return nil, unreadable(err)
	}

	// Like stock, this ignores interface and regions, which would lead elsewhere after a swap.
	creds := &Credentials{
		region: cmp.Or(ref.Region, entry.RegionName), availability: clientconfig.GetEndpointType(entry.EndpointType),
		caCert: defaultCA, unsupported: unsupportedAuthType(entry.AuthType),
	}
	if secret.Namespace != "" {
		creds.entry = secret.Namespace + "/" + secret.Name + "/" + ref.CloudName
	}
	creds.auth, err = authOptions(entry)
	switch {
	case err != nil && creds.unsupported != "":
		return nil, invalid("cannot be used for cloud %q: %s", ref.CloudName, creds.unsupported)
	case err != nil && entry.Profile+entry.Cloud.Cloud != "":
		return nil, invalid("cannot be used for cloud %q: %v, and its profile is not read: copy the profile's values into the entry", ref.CloudName, err)
	case err != nil:
		return nil, invalid("cannot be used for cloud %q: %v", ref.CloudName, err)
	}
	if caCert, found := secret.Data[scope.CASecretKey]; found {
		if len(caCert) > maxCABytes {
			return nil, invalid("has a %s of %d bytes, and the limit is %d KiB", scope.CASecretKey, len(caCert), maxCABytes>>10)
		}
		creds.caCert = caCert
	}
	creds.insecure = entry.Verify != nil && !*entry.Verify

	auth, authScope := creds.auth, *creds.auth.Scope
	auth.Scope = nil
	creds.tls = sha256.Sum256(fmt.Appendf(nil, "%t %s", creds.insecure, creds.caCert))
	creds.fingerprint = sha256.Sum256(fmt.Appendf(nil, "%#v %#v %x %s", auth, authScope, creds.tls, creds.unsupported))
	return creds, nil
}

var (
	supportedAuthType = regexp.MustCompile(`(?i)^(v[23])?(password|token|application_?credential)?$`)
	// Anything else may be a secret on the wrong line.
	quotableAuthType = regexp.MustCompile(`^v3[a-z0-9]{1,30}$`)
)

// unsupportedAuthType is no error by itself: stock tries the entry's password whatever the type, and that may work.
func unsupportedAuthType(authType clientconfig.AuthType) string {
	const advice = " is not supported: use an application credential"
	switch {
	case supportedAuthType.MatchString(string(authType)):
		return ""
	case quotableAuthType.MatchString(string(authType)):
		return fmt.Sprintf("auth_type %q", authType) + advice
	default:
		return "its auth_type" + advice
	}
}

func authOptions(entry cloudEntry) (gophercloud.AuthOptions, error) {
	if entry.AuthInfo == nil || entry.AuthInfo.AuthURL == "" {
		return gophercloud.AuthOptions{}, fmt.Errorf("auth.auth_url is missing")
	}
	if u, err := url.Parse(entry.AuthInfo.AuthURL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return gophercloud.AuthOptions{}, fmt.Errorf("auth.auth_url is not an http or https URL")
	}
	// No variable has this prefix, so the manager's environment lends nothing to a tenant's credentials.
	auth, err := clientconfig.AuthOptions(&clientconfig.ClientOpts{EnvPrefix: "CANDOR_NO_ENVIRONMENT_", AuthInfo: entry.AuthInfo, AuthType: entry.AuthType})
	if err != nil {
		return gophercloud.AuthOptions{}, err
	}
	if auth.Scope == nil {
		return gophercloud.AuthOptions{}, fmt.Errorf("it asks for version 2 of the Identity API, and only version 3 works")
	}
	auth.AllowReauth = false
	// Stock ignores a trust, so a project or an application credential beside it keeps its meaning.
	if info := entry.AuthInfo; entry.trustID != "" && info.ProjectID+info.ProjectName+info.ApplicationCredentialSecret == "" {
		auth.Scope = &gophercloud.AuthScope{TrustID: entry.trustID}
		if auth.Username != "" && auth.DomainID+auth.DomainName == "" {
			auth.DomainID, auth.DomainName = cmp.Or(info.DomainID, info.DefaultDomain), info.DomainName
		}
	}
	if auth.UserID != "" {
		// Keystone takes an ID alone, and tools write the name and domain beside it.
		auth.Username, auth.DomainID, auth.DomainName = "", "", ""
	}
	if auth.DomainID != "" {
		auth.DomainName = ""
	}
	if auth.Scope.DomainID != "" {
		auth.Scope.DomainName = ""
	}
	if missing := missingField(auth); missing != "" {
		return gophercloud.AuthOptions{}, fmt.Errorf("%s is missing", missing)
	}
	authScope, err := auth.ToTokenV3ScopeMap()
	if err == nil {
		_, err = auth.ToTokenV3CreateMap(authScope)
	}
	return *auth, err
}

// missingField names, in the file's own terms, what the login needs and lacks.
func missingField(auth *gophercloud.AuthOptions) string {
	applicationCredential := auth.ApplicationCredentialID+auth.ApplicationCredentialName != ""
	switch {
	case auth.TokenID != "":
		return ""
	case applicationCredential && auth.ApplicationCredentialSecret == "":
		return "auth.application_credential_secret"
	case applicationCredential:
		return ""
	case auth.ApplicationCredentialSecret != "":
		return "auth.application_credential_id"
	case auth.Password == "":
		return "auth.password, which Horizon leaves out of its download,"
	case auth.Username+auth.UserID == "":
		return "auth.username"
	case auth.Username != "" && auth.DomainID+auth.DomainName == "":
		return "auth.user_domain_name"
	case auth.Scope.ProjectName != "" && auth.Scope.DomainID+auth.Scope.DomainName == "":
		return "auth.project_domain_name"
	default:
		return ""
	}
}

func quoted(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(names, ", ")
}

// Site identifies the cloud and the region that is named, whichever account is used there.
func (c *Credentials) Site() string { return c.cloud() + " " + c.region }

func (c *Credentials) cloud() string {
	return strings.TrimSuffix(strings.TrimRight(c.auth.IdentityEndpoint, "/"), "/v3")
}

func (c *Credentials) origin() origin { return origin{c.cloud(), c.tls} }

// OrRegion returns credentials that use region if they name none themselves.
func (c *Credentials) OrRegion(region string) *Credentials {
	changed := *c
	changed.region = cmp.Or(c.region, region)
	return &changed
}

// String keeps the secrets out of anything that prints credentials.
func (c *Credentials) String() string { return "[credentials]" }
