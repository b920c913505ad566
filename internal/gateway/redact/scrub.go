// Package redact redacts secrets from data that flows into a sandbox. It overwrites each
// with a mask of the same length, so that lengths and offsets that a protocol has
// already sent remain correct.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// MinLength is the length of the shortest value that can be distinguished from ordinary text.
// NewRedactor returns a Redactor for values.
const MinLength = 6

// Value is a secret and its mask, which is truncated or padded to the same length.
type Value struct{ Plaintext, Mask string }

type pattern struct{ plaintext, mask []byte }

// Redactor masks a fixed set of values, in each encoding that a server is likely to use.
type Redactor struct {
	patterns []pattern // longest first
	// windowSize is the number of leading bytes of each pattern that the search indexes.
	windowSize int
	// lastPairIndex maps two bytes to the highest index at which they end in any pattern's
	// window, or 0. With it, the Wu-Manber search skips most input without reading it.
	lastPairIndex [1 << 16]uint8
}

// NewRedactor prepares the search for values.
func NewRedactor(values []Value) *Redactor {
	r := &Redactor{windowSize: 255}
	for _, value := range values {
		if len(value.Plaintext) < MinLength {
			continue
		}
		masks := listEncodings(resizeMask(value.Mask, len(value.Plaintext)))
		for i, encoded := range listEncodings(value.Plaintext) {
			r.addPattern(encoded, resizeMask(masks[i], len(encoded)))
		}
	}
	slices.SortStableFunc(r.patterns, func(a, b pattern) int { return len(b.plaintext) - len(a.plaintext) })
	for _, p := range r.patterns {
		for end := 1; end < r.windowSize; end++ {
			index := &r.lastPairIndex[readPair(p.plaintext, end)]
			*index = max(*index, uint8(end))
		}
	}
	return r
}

func (r *Redactor) addPattern(encoded, mask string) {
	if !slices.ContainsFunc(r.patterns, func(p pattern) bool { return string(p.plaintext) == encoded }) {
		r.patterns = append(r.patterns, pattern{[]byte(encoded), []byte(mask)})
		r.windowSize = min(r.windowSize, len(encoded))
	}
}

func readPair(data []byte, end int) uint16 { return uint16(data[end-1])<<8 | uint16(data[end]) }

func resizeMask(mask string, length int) string {
	return (mask + strings.Repeat("x", max(0, length-len(mask))))[:length]
}

// listEncodings returns value verbatim, URL-escaped, JSON-escaped, and in base64 at each of
// the three alignments that it can have in a longer text.
func listEncodings(value string) []string {
	quoted, _ := json.Marshal(value)
	inJSON := string(quoted[1 : len(quoted)-1])
	all := []string{
		value, url.QueryEscape(value), url.PathEscape(value), inJSON, strings.ReplaceAll(inJSON, "/", `\/`),
		strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value),
	}
	for offset := range 3 {
		shifted := append(make([]byte, offset), value...)
		// Only these characters are independent of the bytes around value.
		from, to := (offset*8+5)/6, len(shifted)*8/6
		all = append(all,
			base64.StdEncoding.EncodeToString(shifted)[from:to],
			base64.URLEncoding.EncodeToString(shifted)[from:to])
	}
	return all
}

// RedactBytes masks every value in data, in place.
func (r *Redactor) RedactBytes(data []byte) { r.maskMatches(data, len(data)) }

// RedactString returns text with every value masked.
func (r *Redactor) RedactString(text string) string {
	data := []byte(text)
	r.RedactBytes(data)
	return string(data)
}

// maskMatches masks the leftmost-longest matches in data that start before the index
// limit, and returns the index at which the last one ends.
func (r *Redactor) maskMatches(data []byte, limit int) (matchEnd int) {
	last := r.windowSize - 1
	stop := min(len(data), limit+last)
	for end := last; end < stop; {
		if skip := last - int(r.lastPairIndex[readPair(data, end)]); skip > 0 {
			end += skip
			continue
		}
		start := end - last
		end++
		for _, p := range r.patterns {
			if bytes.HasPrefix(data[start:], p.plaintext) {
				matchEnd = start + copy(data[start:], p.mask)
				end = matchEnd + last
				break
			}
		}
	}
	return matchEnd
}

// findPartialMatch returns the first index from which data is a proper prefix of a pattern, or len(data).
func (r *Redactor) findPartialMatch(data []byte) int {
	index := len(data)
	for _, p := range r.patterns {
		for start := max(0, len(data)-len(p.plaintext)+1); start < index; start++ {
			if data[start] == p.plaintext[0] && bytes.HasPrefix(p.plaintext, data[start:]) {
				index = start
			}
		}
	}
	return index
}

// RedactPrefix masks the longest prefix of data whose redaction does not depend on later input,
// and returns its length. The caller must pass the rest again with that input, or to RedactBytes
// at the end. The rest stays unmasked, since a match in it may be part of a longer value.
func (r *Redactor) RedactPrefix(data []byte) int {
	for offset := 0; ; {
		rest := data[offset:]
		partialStart := r.findPartialMatch(rest)
		matchEnd := r.maskMatches(rest, partialStart)
		if matchEnd <= partialStart {
			return offset + partialStart
		}
		offset += matchEnd // an earlier match overlaps the partial one
	}
}

// ContainsFold reports whether text contains a value, ignoring case.
func (r *Redactor) ContainsFold(text string) bool {
	return slices.ContainsFunc(r.patterns, func(p pattern) bool {
		return len(p.plaintext) <= len(text) &&
			strings.Contains(strings.ToLower(text), strings.ToLower(string(p.plaintext)))
	})
}
