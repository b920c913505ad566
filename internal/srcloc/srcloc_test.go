package srcloc

import (
	"strings"
	"testing"
)

func TestCheckPatternText(t *testing.T) {
	t.Parallel()
	for pattern, expectedProblem := range map[string]string{
		"**/*.tfstate": "",
		"it's":         "",
		"“secrets”":    "curly quote",
		`"secrets"`:    "quotes",
		"a\nb":         "U+000A",
		"a\u200bb":     "U+200B",
	} {
		err := CheckPatternText(pattern, Source{File: "policy.yml", Line: 3})
		if (err == nil) != (expectedProblem == "") {
			t.Errorf("%q: error = %v, expected %q", pattern, err, expectedProblem)
			continue
		}
		if err != nil && (!strings.HasPrefix(err.Error(), "policy.yml:3: ") ||
			!strings.Contains(err.Error(), expectedProblem)) {
			t.Errorf("%q: error = %v, expected its location and %q", pattern, err, expectedProblem)
		}
	}
}

func TestMatchEnum(t *testing.T) {
	t.Parallel()
	for word, expected := range map[string]string{"deny": "deny", " ASK ": "ask", "allow": ""} {
		actual, err := MatchEnum(Located[string]{Value: word}, "deny", "ask")
		if actual != expected || (err == nil) != (expected != "") {
			t.Errorf("MatchEnum(%q) = %q, %v; expected %q", word, actual, err, expected)
		}
	}
}

func TestQuoteScalar(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]string{
		"example.com": "example.com", "*.example.com": `"*.example.com"`, "true": `"true"`, "a,b": `"a,b"`,
	} {
		if actual := QuoteScalar(value); actual != expected {
			t.Errorf("QuoteScalar(%q) = %s, expected %s", value, actual, expected)
		}
	}
}
