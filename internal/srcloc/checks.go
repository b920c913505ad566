package srcloc

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/textutil"
)

// MatchEnum returns the element of choices that equals word.Value, ignoring case and surrounding space.
func MatchEnum(word Located[string], choices ...string) (string, error) {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(word.Value), choice) {
			return choice, nil
		}
	}
	problem := "unknown value " + textutil.QuoteInput(word.Value)
	return "", word.Source.NewError(problem, textutil.SuggestChoice(word.Value, choices))
}

// CheckQuotes fails if value starts with a typographic quote.
func CheckQuotes(value string, source Source) error {
	if !textutil.StartsWithTypographicQuote(value) {
		return nil
	}
	return source.NewError(textutil.QuoteInput(value)+" starts with a curly quote, which would be part of the value",
		`Use straight quotes ("). In a pattern, ? matches a quote that is part of a name.`)
}

// CheckPatternText fails if pattern has characters that copying and pasting adds and that prevent a match:
// surrounding quotes, line breaks and invisible characters.
func CheckPatternText(pattern string, source Source) error {
	pattern = strings.TrimSpace(pattern)
	if err := CheckQuotes(pattern, source); err != nil {
		return err
	}
	if len(pattern) > 1 && textutil.StartsWithAny(pattern, "\"'`") && pattern[0] == pattern[len(pattern)-1] {
		return source.NewError("the quotes in "+textutil.QuoteInput(pattern)+" would be part of the pattern",
			"Remove the inner quotes.")
	}
	for _, r := range pattern {
		if isInvisible(r) {
			return source.NewError(fmt.Sprintf("%s contains the invisible character %U", textutil.QuoteInput(pattern), r),
				"Retype it, with one pattern per list item. Check that the file is UTF-8.")
		}
	}
	return nil
}

// isInvisible excludes the zero-width joiners, which emoji and several scripts need.
func isInvisible(r rune) bool {
	return unicode.IsControl(r) && r != '\t' || r == utf8.RuneError ||
		unicode.Is(unicode.Cf, r) && !unicode.Is(unicode.Join_Control, r)
}
