package secret

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cordon/cordon/internal/gateway/redact"
	"github.com/cordon/cordon/sandbox/api"
)

const (
	// minRenewalInterval limits how often a workload can trigger a secret's command.
	minRenewalInterval = 5 * time.Second
	// expiryMargin is how long before its expiry time a token counts as expired.
	expiryMargin = 30 * time.Second
)

// Secret holds a value and the placeholder that replaces it in the sandbox.
type Secret struct {
	Name, Placeholder string

	source    Source
	vault     *Vault
	dummyRule dummyRule

	mu                   sync.Mutex
	value                string
	expires, lastRenewal time.Time
}

// Value returns the real value. It reads the source again if the cached value has expired.
func (s *Secret) Value(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.expires) {
		return s.value, nil
	}
	err := s.refresh(ctx)
	if s.value == "" {
		return "", err
	}
	return s.value, nil // if the lookup failed, the last value may still be valid
}

// IsRenewable reports whether values are cached, so that Renew can find a newer one than Value.
func (s *Secret) IsRenewable() bool { return s.source.Lifetime > 0 }

// Renew reads the source again after a server has rejected a value, and reports whether
// the current value differs from rejected.
func (s *Secret) Renew(ctx context.Context, rejected string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value == rejected && time.Since(s.lastRenewal) > minRenewalInterval {
		s.lastRenewal = time.Now()
		_ = s.refresh(ctx) // on failure, the client gets the server's 401
	}
	return s.value != rejected
}

func (s *Secret) refresh(ctx context.Context) error {
	value, err := s.source.Lookup(ctx)
	now := time.Now()
	s.expires = now.Add(min(minRenewalInterval, s.source.Lifetime))
	if err != nil {
		return err
	}
	if !httpguts.ValidHeaderFieldValue(value) {
		return api.NewInvalidArgumentError(
			"the secret "+s.Name+" has several lines or a control character, which no HTTP header can carry",
			"Give the token alone, on one line.")
	}
	switch {
	case s.dummyRule.matches(value):
	case len(value) < redact.MinLength:
		return api.NewInvalidArgumentError(
			fmt.Sprintf("the secret %s is shorter than %d bytes, so it cannot be redacted from replies",
				s.Name, redact.MinLength),
			"Use a longer value. If the value is not confidential, pass it with --env in place of a secret.")
	default:
		s.vault.addRedactedValue(s, value)
	}
	lifetime := s.source.Lifetime
	if expiry, hasExpiry := parseJWTExpiry(value); hasExpiry {
		lifetime = min(lifetime, max(expiry.Sub(now)-expiryMargin, minRenewalInterval))
	}
	s.value = value
	s.expires = now.Add(lifetime)
	return nil
}

// parseJWTExpiry returns the exp claim of value, if value is a JSON Web Token that has one.
func parseJWTExpiry(value string) (expiry time.Time, hasExpiry bool) {
	parts := strings.Split(value, ".")
	if len(parts) != 3 {
		return expiry, false
	}
	var claims struct{ Exp float64 }
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	if err := json.Unmarshal(payload, &claims); err != nil {
		return expiry, false
	}
	return time.Unix(int64(claims.Exp), 0), claims.Exp > 0
}

// HasPlaceholder reports whether the header value contains the placeholder, verbatim or in Basic credentials.
func (s *Secret) HasPlaceholder(header string) bool {
	userPassword, _ := parseBasicAuth(header)
	return strings.Contains(header, s.Placeholder) || strings.Contains(userPassword, s.Placeholder)
}

// ReplacePlaceholder returns the header value with value in place of the placeholder.
func (s *Secret) ReplacePlaceholder(header, value string) string {
	userPassword, isBasic := parseBasicAuth(header)
	if isBasic && strings.Contains(userPassword, s.Placeholder) {
		replaced := strings.ReplaceAll(userPassword, s.Placeholder, value)
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(replaced))
	}
	return strings.ReplaceAll(header, s.Placeholder, value)
}

// parseBasicAuth decodes USER:PASSWORD from the value of an Authorization header.
func parseBasicAuth(header string) (userPassword string, isBasic bool) {
	scheme, encoded, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return string(decoded), err == nil
}

// ExtractCredentials returns the strings to redact for the value of an Authorization header.
func ExtractCredentials(authorization string) []string {
	if userPassword, isBasic := parseBasicAuth(authorization); isBasic {
		user, password, _ := strings.Cut(userPassword, ":")
		if password == "" {
			return []string{userPassword, user}
		}
		return []string{userPassword, password}
	}
	return []string{authorization[strings.LastIndexByte(authorization, ' ')+1:]}
}
