package secret

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"
)

func formatBasicAuth(userPassword string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(userPassword))
}

func TestReplacePlaceholderInEachHeaderFormat(t *testing.T) {
	s := &Secret{Placeholder: "cordon_abc"}
	for header, expected := range map[string]string{
		"Bearer cordon_abc":              "Bearer value",
		"cordon_abc,cordon_abc":          "value,value",
		formatBasicAuth("me:cordon_abc"): formatBasicAuth("me:value"),
		formatBasicAuth("me:other"):      formatBasicAuth("me:other"),
		"Bearer cordon_ab":               "Bearer cordon_ab",
	} {
		if actual := s.ReplacePlaceholder(header, "value"); actual != expected {
			t.Errorf("%q became %q, expected %q", header, actual, expected)
		}
		if actual := s.HasPlaceholder(header); actual != (header != expected) {
			t.Errorf("HasPlaceholder(%q) = %t", header, actual)
		}
	}
}

func TestExtractCredentials(t *testing.T) {
	for authorization, expected := range map[string][]string{
		"Bearer token":                 {"token"},
		"token":                        {"token"},
		formatBasicAuth("me:password"): {"me:password", "password"},
		formatBasicAuth("token:"):      {"token:", "token"},
	} {
		if actual := ExtractCredentials(authorization); !slices.Equal(actual, expected) {
			t.Errorf("credentials in %q = %q, expected %q", authorization, actual, expected)
		}
	}
}

func TestParseJWTExpiry(t *testing.T) {
	for claims, expected := range map[string]bool{`{"exp":1800000000}`: true, `{"sub":"me"}`: false, `[`: false} {
		expiry, hasExpiry := parseJWTExpiry("header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".sig")
		if hasExpiry != expected || (hasExpiry && expiry.Unix() != 1800000000) {
			t.Errorf("expiry of %s = %v, %t, expected it to be found: %t", claims, expiry, hasExpiry, expected)
		}
	}
}

func TestRenewIsRateLimitedAndEarlierValuesStayRedacted(t *testing.T) {
	lookupCount := 0
	source := Source{Lifetime: time.Hour, Lookup: func(context.Context) (string, error) {
		lookupCount++
		return fmt.Sprintf("made-up-%03d", lookupCount), nil
	}}
	vault := &Vault{seenValues: map[*Secret][]string{}}
	s := &Secret{Name: "TOKEN", Placeholder: "placeholder", source: source, vault: vault}
	if _, err := s.Value(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !s.Renew(t.Context(), "made-up-001") || s.Renew(t.Context(), "made-up-002") || lookupCount != 2 {
		t.Errorf("the source was read %d times, expected only the first renewal to succeed", lookupCount)
	}
	if actual := vault.Redactor().RedactString("made-up-001 made-up-002"); actual != "placeholder placeholder" {
		t.Errorf("redacted text = %q, expected both values to be masked", actual)
	}
}
