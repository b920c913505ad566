// Package secret holds a run's secrets on the host. The sandbox gets a placeholder
// for each, which only the gateway can replace with the value.
package secret

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/gateway/redact"
	"github.com/cordon/cordon/policy"
)

const (
	placeholderPrefix = "cordon_"
	// A placeholder is as long as its value, within these bounds, so that masking
	// an echoed value yields exactly the placeholder.
	minPlaceholderLength, maxPlaceholderLength = 24, 200
	// maxRedactedValues is the number of a secret's most recent values that are redacted.
	maxRedactedValues = 64
)

// Vault holds all secrets of a run.
type Vault struct {
	secrets []*Secret
	notes   []string

	mu               sync.Mutex
	extraCredentials []string
	seenValues       map[*Secret][]string
	redactor         atomic.Pointer[redact.Redactor]
}

// Open reads each declared secret. extraCredentials are other values to redact. modelKeyName names the secret that
// holds an agent's API key, if there is one.
func Open(
	ctx context.Context, declared []policy.Secret, environ, extraCredentials []string, modelKeyName string,
) (*Vault, error) {
	v := &Vault{extraCredentials: extraCredentials, seenValues: map[*Secret][]string{}}
	isTooShort := func(credential string) bool { return credential != "" && len(credential) < redact.MinLength }
	if slices.ContainsFunc(extraCredentials, isTooShort) {
		v.notes = append(v.notes, fmt.Sprintf("A registry or proxy password is shorter than %d bytes, "+
			"so it is redacted from replies only together with its user name.", redact.MinLength))
	}
	for _, d := range declared {
		s := &Secret{Name: d.Name, source: newSource(d, environ), vault: v}
		s.dummyRule = newDummyRule(d, modelKeyName)
		value, err := s.Value(ctx)
		if err != nil {
			return nil, err
		}
		if note := s.describeRedaction(value); note != "" {
			v.notes = append(v.notes, note)
		}
		s.Placeholder = newPlaceholder(len(value))
		v.secrets = append(v.secrets, s)
	}
	return v, nil
}

func newPlaceholder(length int) string {
	length = min(max(length, minPlaceholderLength), maxPlaceholderLength)
	placeholder := placeholderPrefix
	for len(placeholder) < length {
		placeholder += strings.ToLower(rand.Text())
	}
	return placeholder[:length]
}

// Notes returns the report's notes on values that are redacted differently from an ordinary secret.
func (v *Vault) Notes() []string { return v.notes }

// Get returns the secret called name, which must have been declared.
func (v *Vault) Get(name string) *Secret {
	return v.secrets[slices.IndexFunc(v.secrets, func(s *Secret) bool { return s.Name == name })]
}

// Env returns NAME=PLACEHOLDER for each secret.
func (v *Vault) Env() (env []string) {
	for _, s := range v.secrets {
		env = append(env, s.Name+"="+s.Placeholder)
	}
	return env
}

// Redactor returns a redactor for all values that have been read so far.
func (v *Vault) Redactor() *redact.Redactor {
	if redactor := v.redactor.Load(); redactor != nil {
		return redactor
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var values []redact.Value
	for _, credential := range v.extraCredentials {
		values = append(values, redact.Value{Plaintext: credential, Mask: placeholderPrefix})
	}
	for s, known := range v.seenValues {
		for _, value := range known {
			values = append(values, redact.Value{Plaintext: value, Mask: s.Placeholder})
		}
	}
	redactor := redact.NewRedactor(values)
	v.redactor.Store(redactor)
	return redactor
}

func (v *Vault) addRedactedValue(s *Secret, value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known := v.seenValues[s]; !slices.Contains(known, value) {
		v.seenValues[s] = append(known[max(0, len(known)+1-maxRedactedValues):], value)
		v.redactor.Store(nil)
	}
}
