package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/cordon/cordon/internal/gateway/secret"
	"github.com/cordon/cordon/policy"
	"github.com/cordon/cordon/sandbox/api"
)

// maxReplayBytes is the largest request body that is buffered, to be resent after a secret's renewal.
const maxReplayBytes = 1 << 20

// listBoundSecrets returns the secrets that the policy binds to dest.
func (g *Gateway) listBoundSecrets(dest target) (secrets []*secret.Secret) {
	for _, declared := range g.policy.GetSecretsFor(dest.host, dest.port, true) {
		secrets = append(secrets, g.secrets.Get(declared.Name))
	}
	return secrets
}

// RoundTrip injects credentials into out and sends it upstream. It retries once if the
// server responds with 401 and a secret has a newer value.
func (x *proxyRequest) RoundTrip(out *http.Request) (*http.Response, error) {
	authorization := x.presets.findAuthorization(x.dest, out.URL)
	if authorization != "" && isDownload(out.Method) && x.canSetAuthorization(out) {
		out.Header.Set("Authorization", authorization)
	}
	used := x.authorizeSecrets(out.Header)
	if len(used) == 0 {
		return x.sendUpstream(out)
	}
	hasSmallBody := out.ContentLength > 0 && out.ContentLength <= maxReplayBytes
	if hasSmallBody && slices.ContainsFunc(used, (*secret.Secret).IsRenewable) {
		content, err := io.ReadAll(out.Body)
		if err != nil {
			return nil, fmt.Errorf("read request body: %w", err)
		}
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	}
	response, values, err := x.sendWithSecrets(out, used)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	renewed := false
	for i, s := range used {
		renewed = s.Renew(x.ctx, values[i]) || renewed
	}
	if !renewed || out.Body != nil && out.GetBody == nil {
		return response, nil
	}
	_ = response.Body.Close()
	response, _, err = x.sendWithSecrets(out, used)
	return response, err
}

// canSetAuthorization reports whether out's Authorization header may be replaced with a
// mirror's credential. A placeholder that the client sent takes precedence.
func (x *proxyRequest) canSetAuthorization(out *http.Request) bool {
	authorization := out.Header.Get("Authorization")
	return !slices.ContainsFunc(x.boundSecrets, func(s *secret.Secret) bool { return s.HasPlaceholder(authorization) })
}

// authorizeSecrets returns the secrets whose placeholders in header may be replaced, and
// records each decision in the audit log.
func (x *proxyRequest) authorizeSecrets(header http.Header) (used []*secret.Secret) {
	for _, s := range x.boundSecrets {
		if !containsPlaceholder(header, s) {
			continue
		}
		auditTarget := s.Name + "@" + x.dest.shortString()
		allowed := x.policy.GetSecretsFor(x.dest.host, x.dest.port, x.request.TLS != nil)
		i := slices.IndexFunc(allowed, func(declared *policy.Secret) bool { return declared.Name == s.Name })
		switch {
		case i < 0:
			_ = x.deny(api.KindSecret, auditTarget, policy.Decision{
				Reason: "plain HTTP would expose the value, so the placeholder was sent",
				Fix:    "--secret " + s.Name + "@http://" + x.dest.String(),
			})
		case x.request.Method == http.MethodTrace:
			_ = x.deny(api.KindSecret, auditTarget, policy.Decision{
				Reason: "TRACE would echo the value, so the placeholder was sent",
			})
		default:
			decision := policy.Decision{Source: allowed[i].Source, Reason: "sent with " + x.String()}
			x.allow(api.KindSecret, auditTarget, decision)
			used = append(used, s)
		}
	}
	return used
}

func containsPlaceholder(header http.Header, s *secret.Secret) bool {
	for _, values := range header {
		if slices.ContainsFunc(values, s.HasPlaceholder) {
			return true
		}
	}
	return false
}

// sendWithSecrets sends a copy of out with the current values of used, and also returns those values.
func (x *proxyRequest) sendWithSecrets(
	out *http.Request, used []*secret.Secret,
) (_ *http.Response, values []string, err error) {
	out = out.Clone(out.Context())
	if out.GetBody != nil {
		out.Body, _ = out.GetBody()
	}
	for _, s := range used {
		value, err := s.Value(x.ctx)
		if err != nil {
			return nil, nil, err
		}
		values = append(values, value)
		for _, entries := range out.Header {
			for i, entry := range entries {
				entries[i] = s.ReplacePlaceholder(entry, value)
			}
		}
	}
	response, err := x.sendUpstream(out)
	return response, values, err
}
